// The dialog in which the user types phrases on one picture, and sees their boxes.
const BOX_COLOURS = ["#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#F0E442", "#D55E00"];
let boxed, boxing;

function drawBoxes(message, marks = []) {
  $("#boxes p").textContent = message;
  $("#boxes figure").replaceChildren($("#boxes img"), ...marks);
}

function mark([x1, y1, x2, y2], [width, height], phrase, number) {
  const box = element("div", { className: x1 > width / 2 ? "right" : "" }, element("span", {}, phrase));
  const percent = (part, whole) => `${(100 * part) / whole}%`;
  Object.assign(box.style, { left: percent(x1, width), top: percent(y1, height), width: percent(x2 - x1 + 1, width), height: percent(y2 - y1 + 1, height) });
  box.style.setProperty("--colour", BOX_COLOURS[number % BOX_COLOURS.length]);
  return box;
}

async function findBoxes() {
  boxing?.abort();
  const text = $("#boxes input").value.trim(), request = (boxing = new AbortController());
  if (!text) return drawBoxes("Type a caption, or some phrases with commas between them.");
  drawBoxes("Looking… The first time, the detector is fetched and loaded.");
  try {
    const { size, phrases } = await ask(`api/boxes/${boxed.number}?q=${encodeURIComponent(text)}`, { signal: request.signal });
    const named = (title, present) => {
      const these = phrases.filter((found) => found.present === present);
      return these.length ? `${title}: ${these.map((found) => found.phrase).join("; ")}. ` : "";
    };
    drawBoxes(named("Found", true) + named("Not found", false),
      phrases.flatMap((found, n) => found.instances.map((box) => mark(box, size, found.phrase, n))));
  } catch (error) {
    if (!request.signal.aborted) drawBoxes(error.message);
  }
}

function openBoxes(hit) {
  boxed = hit;
  Object.assign($("#boxes img"), { src: `${hit.picture}?side=1200`, alt: hit.id });
  $("#boxes").showModal();
  findBoxes();
  return false;
}

$("#boxes form").onsubmit = (event) => {
  event.preventDefault();
  findBoxes();
};
$("#boxes .close").onclick = () => $("#boxes").close();
