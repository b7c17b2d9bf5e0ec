"use strict";
// Tokens are users' text, so they only ever go into textContent.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("attention").textContent);
const ROW = 20;
const LINK_WIDTH = 130;
const NOTICEABLE = 0.1;
const BLUE = [37, 99, 235];
let shown;

function add(parent, tag, text = "", attributes = {}) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

function offer(id, names) {
  const select = byId(id);
  const before = select.selectedIndex;
  select.replaceChildren();
  names.forEach((name) => add(select, "option", name));
  select.selectedIndex = Math.min(Math.max(before, 0), names.length - 1);
  return select.selectedIndex;
}

const numbers = (count) => Array.from({ length: count }, (_, index) => index);

function weightsOf(kind, moment, layer, heads) {
  const bytes = atob(kind.weights[moment]);
  const at = (head, query, key) =>
    ((layer * kind.heads + head) * kind.queries.length + query) * kind.keys.length + key;
  return kind.queries.map((_, query) =>
    kind.keys.map((_, key) =>
      heads.reduce((sum, head) => sum + bytes.charCodeAt(at(head, query, key)), 0) / 255 / heads.length));
}

function drawHeatMap({ queries, keys, mask }, weights) {
  const table = byId("heat");
  table.replaceChildren();
  const top = add(table, "tr");
  add(top, "td");
  keys.forEach((token, key) =>
    add(add(top, "th", "", { "data-key": key }), "span", token, { style: "writing-mode: vertical-rl" }));
  queries.forEach((token, query) => {
    const row = add(table, "tr");
    add(row, "th", token, { "data-query": query });
    weights[query].forEach((weight, key) => {
      const isOpen = mask[query][key] === "1";
      const look = isOpen ? { style: `background: rgb(37 99 235 / ${weight})` } : { class: "masked" };
      add(row, "td", isOpen ? "" : "×", { "data-query": query, "data-key": key, ...look });
    });
  });
}

function drawLinks({ queries, keys }, weights) {
  const svg = byId("links");
  svg.replaceChildren();
  const room = (tokens) => 12 + 8 * Math.max(...tokens.map((token) => token.length));
  const left = room(queries);
  const right = left + LINK_WIDTH;
  const y = (index) => ROW * (index + 0.6);
  const [width, height] = [right + room(keys), y(Math.max(queries.length, keys.length))];
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("width", width);
  weights.forEach((row, query) => row.forEach((weight, key) => {
    const ends = { x1: left, y1: y(query), x2: right, y2: y(key) };
    if (weight > 0.01) add(svg, "line", "", { ...ends, opacity: weight, "data-query": query, "data-key": key, "pointer-events": "none" });
  }));
  queries.forEach((token, query) =>
    add(svg, "text", token, { x: left - 6, y: y(query) + 4, "text-anchor": "end", "data-query": query }));
  keys.forEach((token, key) => add(svg, "text", token, { x: right + 6, y: y(key) + 4, "data-key": key }));
}

// Each head is a small picture, with a pixel for each query and key.
function drawAllHeads(kind, moment, chosen) {
  const table = byId("all-heads");
  table.replaceChildren();
  const top = add(table, "tr");
  add(top, "td");
  numbers(kind.heads).forEach((head) => add(top, "th", `head ${head}`));
  for (const layer of numbers(kind.layers)) {
    const row = add(table, "tr");
    add(row, "th", `layer ${layer}`);
    for (const head of numbers(kind.heads)) {
      const isChosen = layer === chosen.layer && head === chosen.head;
      const button = add(add(row, "td"), "button", "", { "aria-label": `layer ${layer}, head ${head}`, "aria-pressed": isChosen });
      const canvas = add(button, "canvas", "", { width: kind.keys.length, height: kind.queries.length });
      const pixels = weightsOf(kind, moment, layer, [head]).flat().flatMap((weight) => [...BLUE, 255 * weight]);
      canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(pixels), kind.keys.length), 0, 0);
      button.addEventListener("click", () => {
        byId("layer").selectedIndex = layer;
        byId("head").selectedIndex = head + 1;
        draw();
      });
    }
  }
}

function draw() {
  const sentence = data.sentences[byId("sentence").selectedIndex];
  const kind = sentence.kinds[byId("kind").value];
  const moment = byId("moment").valueAsNumber;
  const layer = offer("layer", numbers(kind.layers));
  const head = offer("head", ["mean", ...numbers(kind.heads)]);
  const weights = weightsOf(kind, moment, layer, head ? [head - 1] : numbers(kind.heads));
  byId("moment-name").textContent = data.moments[moment];
  byId("output").textContent = sentence.outputs[moment];
  drawHeatMap(kind, weights);
  drawLinks(kind, weights);
  drawAllHeads(kind, moment, { layer, head: head - 1 });
  document.querySelectorAll(".of-sentence").forEach((section, index) => {
    section.hidden = index !== byId("sentence").selectedIndex;
  });
  shown = { kind, weights };
}

// Lights the token that is pointed at, its links, and the tokens at their other ends.
function point({ query, key }) {
  const { kind, weights } = shown;
  const isPointing = query !== undefined || key !== undefined;
  const links = weights
    .flatMap((row, q) => row.map((weight, k) => ({ query: String(q), key: String(k), weight })))
    .filter((link) => isPointing && link.query === (query ?? link.query) && link.key === (key ?? link.key));
  const strong = links.filter((link) => link.weight >= NOTICEABLE || links.length === 1);
  const litQueries = new Set([query, ...strong.map((link) => link.query)]);
  const litKeys = new Set([key, ...strong.map((link) => link.key)]);
  for (const element of document.querySelectorAll("[data-query], [data-key]")) {
    const place = element.dataset;
    const isLit = place.query && place.key
      ? place.query === (query ?? place.query) && place.key === (key ?? place.key)
      : place.query ? litQueries.has(place.query) : litKeys.has(place.key);
    element.classList.toggle("lit", isPointing && isLit);
  }
  byId("links").classList.toggle("pointing", isPointing);
  const best = links.sort((one, other) => other.weight - one.weight)[0];
  byId("reading").textContent = best
    ? `“${kind.queries[best.query]}” gives “${kind.keys[best.key]}” a weight of ${best.weight.toFixed(2)}.`
    : "\u00a0";
}

offer("sentence", data.sentences.map((sentence) => sentence.text));
byId("moment").max = data.moments.length - 1;
byId("moment").value = byId("moment").max;
document.querySelector(".controls").addEventListener("input", draw);
const views = document.querySelector(".views");
views.addEventListener("mouseover", (event) => point(event.target.closest("[data-query], [data-key]")?.dataset ?? {}));
views.addEventListener("mouseleave", () => point({}));
draw();
