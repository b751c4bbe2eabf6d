// The review of boxes: the photo in the editor, the next photos, and the training.
import { $, ask, askFor, button, inTurn, number, onKeys, pause, say, showError, showPager } from "./common.js";
import { BoxEditor } from "./editor.js";

const NUDGING_PAUSE = 400; // a run of arrow keys is one correction, and one step to undo
const POLLING_PAUSE = 1000;

// `list` is the server's part of the unfinished or the finished photos. `photo` is the one in the
// editor, as it was last saved.
let list, photo, editor, nudging;
let names = [], newName, showsNames = true;

const isSaved = () => !editor || editor.boxes === photo.boxes;

function colourOf(name) {
  if (!names.includes(name)) names.push(name);
  return names.indexOf(name);
}

async function loadList({ finished = list?.finished ?? false, start = list?.start ?? 0 } = {}) {
  list = await ask(`boxes?${new URLSearchParams({ finished, start })}`);
  list.names.forEach(colourOf);
  newName ??= names[0];
  document.title = `${list.title} · crossground`;
  $("#title").textContent = `${list.title}: ${number(list.done)} of ${number(list.total)} done`;
  $("#train").disabled = list.is_training || !list.done;
  $("#train").title = list.done ? "Learns from the finished photos. It changes none that you have corrected." : "Finish a photo first.";
  Object.assign($("#to-do"), { textContent: `To do (${number(list.total - list.done)})`, ariaPressed: String(!list.finished) });
  Object.assign($("#finished"), { textContent: `Done (${number(list.done)})`, ariaPressed: String(list.finished) });
  $("#photos").replaceChildren(...list.photos.map(({ name, picture }) => element("li", {},
    button(element("img", { loading: "lazy", src: `${picture}&side=200`, alt: name }), () => inTurn(() => openPhoto(name)), { title: name }))));
  showPager(list, (other) => inTurn(() => loadList({ start: other })));
  markInList();
}

const placeInList = () => list.photos.findIndex(({ name }) => name === photo?.name);

function markInList() {
  $("#photos").querySelectorAll("button").forEach((item, n) => (item.ariaPressed = String(n === placeInList())));
}

function show(loaded) {
  const isSame = loaded.name === photo?.name;
  photo = loaded;
  if (isSame) Object.assign(editor, { boxes: photo.boxes, selected: -1 });
  else {
    editor?.pane.buttons.forEach((old) => old.remove());
    editor = new BoxEditor(photo, { colourOf, newName: () => newName, onSelect: render, onChange });
    $("#photo-name").after(...editor.pane.buttons);
    $("#canvas .photo").replaceChildren(editor.pane.element, editor.photo.key);
    $("#photo-name").textContent = photo.name;
  }
  render();
  markInList();
  editor.pane.element.focus({ preventScroll: true });
}

async function openPhoto(name) {
  await save();
  show(await ask("boxes/photo", { name }));
}

function render() {
  const chosen = editor.boxes[editor.selected];
  const hadFocus = document.activeElement.closest("#names, #box-list");
  Object.assign(editor, { showsNames }).draw();
  $("#done").replaceChildren(...(photo.done ? ["Open it again"] : ["Done, next ", element("kbd", {}, "Enter")]));
  $("#state").textContent = photo.done ? "This photo is done." : "Box every instance. Done accepts all the boxes that are left.";
  $("#accept").disabled = $("#cut").disabled = !chosen || chosen.score === null;
  $("#delete").disabled = !chosen;
  $("#hide").ariaPressed = String(!showsNames);
  $("#names-title").textContent = chosen ? "Name of this box" : "Name of a new box";
  $("#names").replaceChildren(
    ...names.map((name, n) => coloured(button(name, () => act(() => useName(name)), {
      key: n < 9 ? String(n + 1) : "", className: "swatch", ariaPressed: String(name === (chosen?.name ?? newName)),
    }), n)),
    button("Other", () => act(typeName), { key: "R" }));
  $("#box-list").replaceChildren(...editor.boxes.map(({ name, score }, n) => element("li", {},
    coloured(button(score === null ? `${name} ✓` : fullLabel({ label: name, score }), () => act(() => editor.select(n)), {
      className: "swatch", ariaPressed: String(n === editor.selected),
    }), colourOf(name)))));
  if (hadFocus) editor.pane.element.focus({ preventScroll: true });
}

function onChange({ mayGoOn = false } = {}) {
  render();
  clearTimeout(nudging);
  if (mayGoOn) nudging = setTimeout(() => inTurn(save), NUDGING_PAUSE);
  else inTurn(save);
}

// Sends the boxes, unless the server has them. After a failure they stay on the page, for the next try.
async function save(done = photo?.done) {
  if (editor?.isDragging || (isSaved() && done === photo?.done)) return;
  const sent = editor.boxes;
  try {
    const saved = await ask("boxes/correct", { name: photo.name, boxes: sent, done, version: photo.version });
    photo = saved;
    if (editor.boxes === sent) editor.boxes = saved.boxes;
    showError();
    if (!editor.isDragging) render();
  } catch (error) {
    if (error.status === 409) show(await ask("boxes/photo", { name: photo.name }));
    throw new Error(`Your last change is not saved. ${error.message}`);
  }
}

function useName(name) {
  if (name === undefined) return;
  newName = names.find((known) => known.toLowerCase() === name.toLowerCase()) ?? name;
  colourOf(newName);
  if (editor.selected < 0) render();
  else editor.update({ name: newName });
}

const typeName = async () => useName(await askFor("A name for the box", { choices: names }));

async function finish() {
  const place = placeInList();
  await save(true);
  say("");
  await loadList({ finished: false, start: list.finished ? 0 : list.start });
  const next = list.photos[place] ?? list.photos[0];
  if (next) await openPhoto(next.name);
  else say("Every photo is done. Now write the boxes.");
}

async function reopen() {
  await save(false);
  await loadList();
}

async function turn(step) {
  const place = placeInList() + step, start = list.start + step * list.step;
  if (list.photos[place]) return openPhoto(list.photos[place].name);
  if (start < 0 || start >= list.count) return undefined;
  await loadList({ start });
  return openPhoto(list.photos.at(step > 0 ? 0 : -1).name);
}

async function undo() {
  await save();
  const undone = await ask("boxes/undo", {});
  say(undone ? `Took back the last change to ${undone.name}.` : "There is nothing to undo.");
  if (undone) show(undone);
  await loadList();
}

async function followTraining() {
  $("#train").disabled = true;
  say("Training on the finished photos. You can go on correcting meanwhile…");
  let training;
  do {
    await pause(POLLING_PAUSE);
    training = await ask("boxes/training");
  } while (training.is_running || editor?.isDragging);
  await inTurn(async () => {
    await save();
    await loadList({ finished: false, start: 0 });
    say(training.summary);
    showError(training.fault);
    if (photo && !photo.corrected && !training.fault) await openPhoto(photo.name);
  });
}

async function train() {
  await save();
  await ask("boxes/train", {});
  followTraining().catch((error) => {
    showError(error.message);
    $("#train").disabled = false;
  });
}

async function write() {
  await save();
  const { path } = await ask("boxes/write", { format: $("#format").value });
  say(`The boxes are in ${path}.`);
}

// Makes an action on the photo that is passed over during a drag, and leaves the keys with the editor.
const onPhoto = (action) => async (event) => {
  if (!editor || editor.isDragging) return;
  await action(event);
  editor.pane.element.focus({ preventScroll: true });
};
const act = (action) => inTurn(onPhoto(action));

function accept() {
  editor.update();
  editor.selectNext(1);
}

function toggleNames() {
  showsNames = !showsNames;
  render();
}

const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const keys = {
  Enter: finish, u: undo, a: accept, r: typeName, h: toggleNames,
  n: () => editor.add(),
  Delete: () => editor.remove(),
  x: () => editor.removeWeaker(),
  Backspace: () => editor.remove(),
  Escape: () => editor.select(-1),
  ",": () => editor.selectNext(-1),
  ".": () => editor.selectNext(1),
  PageUp: () => turn(-1),
  PageDown: () => turn(1),
  ...Object.fromEntries([..."+=-"].map((key) => [key, (event) => editor.pane.zoomByKey(event)])),
  ...Object.fromEntries([..."123456789"].map((key) => [key, () => useName(names[key - 1])])),
  ...Object.fromEntries(Object.entries(arrows).map(([key, way]) => [key, (event) => editor.nudge(...way, event.shiftKey)])),
};
const clicks = { undo, accept, delete: keys.Delete, cut: keys.x, add: keys.n, hide: toggleNames, train, export: write, done: () => (photo.done ? reopen() : finish()) };

await loadList();
if (!list.photos.length) await loadList({ finished: true });
if (list.photos.length) await openPhoto(list.photos[0].name);
else say("None of the photos is there any more.");
$("#format").value = list.format;
onKeys(Object.fromEntries(Object.entries(keys).map(([key, action]) => [key, onPhoto(action)])));
for (const [id, action] of Object.entries(clicks)) $(`#${id}`).onclick = () => act(action);
$("#to-do").onclick = () => inTurn(() => loadList({ finished: false, start: 0 }));
$("#finished").onclick = () => inTurn(() => loadList({ finished: true, start: 0 }));
addEventListener("beforeunload", (event) => isSaved() || event.preventDefault());
if (list.is_training) followTraining().catch((error) => showError(error.message));
