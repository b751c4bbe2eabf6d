const byId = (id) => document.getElementById(id);
let rater, ratings, place, remembered = true;

const storageKey = () => `crossground ${STUDY.id} ${rater.toLowerCase()}`;
const isUnrated = ([code]) => !(code in ratings);

function stored() {
  try {
    return JSON.parse(localStorage.getItem(storageKey())) ?? {};
  } catch {
    return {};
  }
}

function show() {
  const [code, image, text] = STUDY.pairs[place];
  const done = Object.keys(ratings).length, total = STUDY.pairs.length;
  byId("picture").src = STUDY.images[image];
  byId("caption").textContent = STUDY.texts[text];
  for (const button of byId("scale").children) button.ariaPressed = ratings[code] === Number(button.textContent);
  byId("status").textContent = `Pair ${place + 1} of ${total}; ${done} rated.`
    + (done === total ? " All done: please save the CSV." : "")
    + (remembered ? "" : " This browser cannot remember ratings: save the CSV before you leave.");
}

function move(step) {
  place = Math.min(Math.max(place + step, 0), STUDY.pairs.length - 1);
  show();
}

function rate(value) {
  // Another tab may have added ratings since this one started.
  ratings = { ...stored(), ...ratings, [STUDY.pairs[place][0]]: value };
  try {
    localStorage.setItem(storageKey(), JSON.stringify(ratings));
  } catch {
    remembered = false;
  }
  move(1);
}

function save() {
  // A spreadsheet would run a cell that starts like a formula.
  const name = `"${rater.replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const rows = Object.entries(ratings).map(([code, value]) => `${name},${code},${value}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeffrater,pair,rating\n", ...rows], { type: "text/csv" }));
  link.download = `ratings-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv`;
  link.click();
}

for (let value = 1; value <= 10; value++) {
  byId("scale").append(Object.assign(document.createElement("button"), { textContent: value, onclick: () => rate(value) }));
}
byId("back").onclick = () => move(-1);
byId("save").onclick = save;
byId("start").onsubmit = (event) => {
  event.preventDefault();
  rater = byId("rater").value.trim();
  if (!rater) return;
  ratings = stored();
  place = Math.max(0, STUDY.pairs.findIndex(isUnrated));
  byId("start").hidden = true;
  byId("pair").hidden = false;
  show();
};
document.onkeydown = (event) => {
  if (byId("pair").hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (/^\d$/.test(event.key)) rate(Number(event.key) || 10);
  if (event.key === "ArrowLeft") move(-1);
  if (event.key === "ArrowRight") move(1);
};
