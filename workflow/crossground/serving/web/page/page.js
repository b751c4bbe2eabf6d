// File names and captions reach the page only as text nodes, never as markup.
const PAGE = 60, MOST = 600, NEAREST = 12;
const $ = (selector) => document.querySelector(selector);
let query = { text: "" }, wanted = PAGE, pending, typing, known = {};

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function showError(text) {
  $("#error").hidden = !text;
  $("#error").textContent = text;
}

async function ask(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is crossground serve still running?");
  });
  const body = await response.json().catch(() => ({}));
  if (response.ok) return body;
  const cause = typeof body.detail === "string" ? body.detail : `The search failed (${response.status}).`;
  throw Object.assign(new Error(cause), { loading: response.status === 503 });
}

function card(hit) {
  const picture = element("img", { src: hit.picture, alt: `Pictures like ${hit.id}`, loading: "lazy" });
  const similar = element("button", { type: "button", title: "Find similar pictures" }, picture);
  similar.onclick = () => start({ like: hit }, true);
  const link = element("a", { href: `${hit.picture}?side=2400`, target: "_blank", title: hit.content }, hit.id);
  const boxes = element("a", { href: "#", className: "find", onclick: () => openBoxes(hit) }, "Find things in it");
  return element("li", {}, similar, link, boxes, element("p", {}, hit.caption || hit.label || ""));
}

function describe(hits, matches) {
  if (!hits.length) return known.stage === "ready" ? "There are no photos here." : "Waiting for the first photos…";
  if (query.like) return `Pictures like ${query.like.id}`;
  if (query.file) return `Pictures like ${query.file.name}`;
  if (!query.text) return "Describe what you are looking for, or click a picture to find similar ones.";
  const yet = known.stage === "reading" ? " so far" : "";
  if (!matches.length) return `Nothing matches “${query.text}”${yet}.`;
  const more = hits.length === wanted && hits.slice(-NEAREST).some((hit) => hit.relevant);
  return `${more ? "At least " : ""}${matches.length} ${matches.length > 1 ? "matches" : "match"} for “${query.text}”${yet}`;
}

function show(hits) {
  const matches = hits.filter((hit) => hit.relevant);
  const others = hits.filter((hit) => !hit.relevant).slice(0, wanted > PAGE ? MOST : NEAREST);
  $("#message").textContent = describe(hits, matches);
  $("#matches").replaceChildren(...matches.map(card));
  $("#others").replaceChildren(...others.map(card));
  $("#others-title").hidden = !others.length;
  $("#others-title").textContent = matches.length ? "Probably not matches" : "The nearest";
  $("#more").hidden = wanted >= MOST || (hits.length < wanted && matches.length + others.length === hits.length);
}

async function search(quietly = false) {
  pending?.abort();
  const request = (pending = new AbortController());
  const options = query.file ? { method: "POST", body: query.file } : {};
  const path = query.file ? "picture?" : query.like ? `similar/${query.like.number}?` : `search?q=${encodeURIComponent(query.text)}&`;
  if (!quietly) {
    $("#results").ariaBusy = "true";
    $("#message").textContent = "Searching…";
  }
  try {
    show(await ask(`api/${path}top=${wanted}`, { ...options, signal: request.signal }));
    showError(known.fault ?? "");
  } catch (error) {
    if (request.signal.aborted) return;
    show([]);
    $("#message").textContent = error.loading ? "The model is loading. Your search follows…" : "";
    showError(error.loading ? "" : error.message);
  }
  $("#results").ariaBusy = "false";
  pending = undefined;
}

function start(next, remember) {
  clearTimeout(typing);
  [query, wanted] = [next, PAGE];
  const preview = $("#query img");
  URL.revokeObjectURL(preview.src);
  preview.hidden = !(next.like || next.file);
  preview.onerror = () => (preview.hidden = true); // a browser cannot show every format that we read
  if (!preview.hidden) preview.src = next.like?.picture ?? URL.createObjectURL(next.file);
  if (next.text === undefined) $("#text").value = "";
  if (remember !== undefined) history[remember ? "pushState" : "replaceState"](next, "", next.text ? `?q=${encodeURIComponent(next.text)}` : ".");
  scrollTo(0, 0);
  return search().then(() => next.like && $("#matches button")?.focus({ preventScroll: true }));
}

function showStatus(status) {
  const count = (number) => number.toLocaleString("en");
  const minutes = Math.ceil(status.seconds_left / 60);
  $("#about").textContent = `${count(status.done)} pictures in ${status.title} · ${status.model}`;
  $("#reading").hidden = !["starting", "reading"].includes(status.stage);
  if (status.stage === "reading") Object.assign($("#reading progress"), { max: status.total, value: status.done });
  $("#reading span").textContent = status.stage === "starting" ? "Loading the model…"
    : `Read ${count(status.done)} of ${count(status.total)}${minutes ? `; about ${minutes} min left` : ""}. You can search meanwhile.`;
  $("#skipped").hidden = !status.skips;
  $("#skipped summary").textContent = `${count(status.skips)} skipped`;
  $("#skipped ul").replaceChildren(...status.skipped.map(([name, cause]) => element("li", {}, `${name}: ${cause}`)));
  if (status.fault) showError(status.fault);
}

async function watch() {
  try {
    const before = known;
    showStatus((known = await ask("api/status")));
    // Results follow the first pass, unless that would pull them from under the user's keys.
    const changed = known.stage !== before.stage || (known.done !== before.done && !query.file);
    if (before.stage && changed && !pending && !document.activeElement.closest(".grid")) await search(true);
    if (["ready", "failed"].includes(known.stage)) return;
  } catch (error) {
    showError(error.message);
  }
  setTimeout(watch, known.stage === "reading" && known.done ? 3000 : 500);
}

$("#form").onsubmit = (event) => {
  event.preventDefault();
  start({ text: $("#text").value.trim() }, query.text === undefined);
};
$("#text").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => $("#form").requestSubmit(), 350);
};
$("#choose").onclick = () => $("#file").click();
const useFile = (file) => file && start({ file }, true);
$("#file").onchange = (event) => {
  useFile(event.target.files[0]);
  event.target.value = "";
};
$("#more").onclick = () => {
  wanted = Math.min(MOST, wanted + PAGE);
  search();
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  useFile(event.dataTransfer.files[0]);
};
document.onpaste = (event) => useFile(event.clipboardData.files[0]);
document.onkeydown = (event) => {
  if ($("#boxes").open) return;
  const cards = [...document.querySelectorAll(".grid button")];
  const at = cards.indexOf(document.activeElement);
  const across = cards.filter((card) => card.offsetTop === cards[at]?.offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  let target;
  if (event.target === $("#text")) target = event.key === "ArrowDown" && cards[0];
  else if (event.key === "/" || event.key === "Escape") target = $("#text");
  else if (at >= 0 && step && !event.altKey) target = at + step < 0 ? $("#text") : cards[Math.min(at + step, cards.length - 1)];
  if (target) {
    event.preventDefault();
    target.focus();
  }
};
onpopstate = (event) => {
  $("#text").value = event.state?.text ?? "";
  start(event.state ?? { text: "" });
};

$("#text").value = new URLSearchParams(location.search).get("q") ?? "";
watch().then(() => {
  // After a reload, a picture's number still means that picture if the server was not restarted.
  const like = history.state?.like?.picture.startsWith(`pictures/${known.edition}/`);
  start(like || history.state?.file ? history.state : { text: $("#text").value.trim() }, false);
});
