// Users' text reaches the page only as text nodes, never as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function fill(select, names, chosen = 0) {
  select.replaceChildren(...names.map((name, index) => new Option(name.slice(0, 90), index)));
  select.value = chosen;
}

// Wires a section's menus. `describe` names a run's examples and methods; `show` draws the choice.
function browse(id, runs, describe, show) {
  const section = document.getElementById(id);
  if (!section) return;
  const [runMenu, exampleMenu] = section.querySelectorAll(".run, .example");
  const sides = [...section.querySelectorAll(".side")];
  const menus = sides.map((side) => side.querySelector("select"));
  const draw = () =>
    show(section, runs[runMenu.value], exampleMenu.value, sides, menus.map((menu) => menu.value));
  const load = () => {
    const { examples, methods, preferred } = describe(runs[runMenu.value]);
    fill(exampleMenu, examples);
    menus.forEach((menu, n) => fill(menu, methods, Math.max(0, preferred[n])));
    draw();
  };
  fill(runMenu, runs.map((run) => run.name));
  runMenu.onchange = load;
  for (const menu of [exampleMenu, ...menus]) menu.onchange = draw;
  load();
}

function card(item, query, byPair) {
  const partner = item.picture === query?.picture;
  const right = byPair ? partner : item.label === query?.label;
  const [style, mark] = !query ? ["", "Query:"] : right ? ["right", partner ? "✓ Partner" : "✓"] : ["wrong", "✗"];
  const content = item.image ? element("img", { src: item.image, alt: item.id }) : item.text;
  return element("div", { className: `card ${style}` }, element("b", {}, `${mark} ${item.label}`), content);
}

function grounded(example, boxes, hits) {
  const [width, height] = example.size;
  const colour = (n) => COLOURS[n % COLOURS.length];
  const unit = Math.max(width, height) / 100;
  const marks = boxes.flatMap(([x1, y1, x2, y2], n) => [
    shape("rect", { x: x1, y: y1, width: x2 - x1 + 1, height: y2 - y1 + 1, fill: "none",
      stroke: colour(n), "stroke-width": unit }),
    shape("text", { x: x1 + unit, y: y1 + 6 * unit, "font-size": 6 * unit, fill: "#fff", stroke: "#000",
      "stroke-width": unit, "paint-order": "stroke" }, String(n + 1)),
  ]);
  const picture = shape("image", { href: example.image, width, height, preserveAspectRatio: "none" });
  const key = example.phrases.map((phrase, n) =>
    element("li", { style: `border-color: ${colour(n)}` },
      `${n + 1}. ${phrase} ${hits ? (hits[n] ? "✓" : "✗") : ""}`));
  return [shape("svg", { viewBox: `0 0 ${width} ${height}` }, picture, ...marks), element("ul", {}, ...key)];
}

browse("queries", RETRIEVAL,
  (run) => ({
    examples: run.queries.map((query) => [query.label, query.text ?? query.id].filter(Boolean).join(": ")),
    methods: run.methods.map((method) => method.name),
    preferred: [run.methods.findIndex((method) => method.best), Number(run.methods[0].best && run.methods.length > 1)],
  }),
  (section, run, index, sides, chosen) => {
    const query = run.queries[index];
    section.querySelector(".query").replaceChildren(card(query));
    sides.forEach((side, n) => {
      const method = run.methods[chosen[n]];
      side.querySelector("span").textContent = `Average precision ${(100 * method.ap[index]).toFixed(1)}%`;
      side.querySelector(".cards").replaceChildren(...method.top[index].map((id) => card(run.items[id], query, run.by_pair)));
    });
  });

browse("groundings", LOCALIZATION,
  (run) => ({
    examples: run.examples.map((example) => example.text),
    methods: run.methods,
    preferred: [/^Structured \(/, /^(CCA|Zero-shot) /].map((name) => run.methods.findLastIndex((method) => name.test(method))),
  }),
  (section, run, index, sides, chosen) => {
    const example = run.examples[index];
    section.querySelector(".truth div").replaceChildren(...grounded(example, example.truth));
    sides.forEach((side, n) =>
      side.querySelector("div").replaceChildren(...grounded(example, example.boxes[chosen[n]], example.hits[chosen[n]])));
  });
