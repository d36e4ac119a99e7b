// Draws the page of `replay --html`. Log text only ever becomes a text node or a title.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const TICKS = 10;
let exchange;
let view; // the visible milliseconds: {start, length}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const ms = (value, digits = 1) => (value === null ? "" : `${value.toFixed(digits)} ms`);
const outcome = (it) => it.outcome.replace("_", " ") + (it.total_ms ? `, ${ms(it.total_ms)}` : "");
const cell = (className, content) => element("td", className, content);
const lane = (name, children) =>
  element("div", "lane", element("div", "name", name), element("div", "track", ...children));

function list(id, texts) {
  byId(id).replaceChildren(...texts.map((text) => element("li", "", text)));
}

function show(chosen) {
  exchange = chosen;
  byId("title").textContent = `${exchange.name}: ${outcome(exchange)}`;
  byId("sql").textContent = exchange.sql;
  byId("text").textContent = exchange.text;
  list("diagnosis", exchange.diagnosis);
  byId("path").replaceChildren(...exchange.critical_path.map(phaseRow));
  byId("lines").replaceChildren(...exchange.lines.map(lineRow));
  byId("hops").replaceChildren(...exchange.hops.map(hopRow));
  byId("topology").textContent = `${exchange.hops.length} hops, under ${exchange.topology}`;
  byId("routed").hidden = !exchange.hops.length;
  byId("critical").hidden = !exchange.critical_path.length;
  byId("timed").hidden = !exchange.lanes.length;
  byId("log").open = !exchange.lanes.length;
  fit();
}

function phaseRow(phase) {
  const bar = element("div", `share ${phase.name}`);
  bar.style.width = `${phase.share * 20}rem`;
  const share = `${Math.round(phase.share * 100)}%`;
  return element("tr", "", cell("", phase.name), cell("number", ms(phase.ms)),
    cell("number", share), cell("", bar), cell("", phase.description));
}

function lineRow([time, process, text]) {
  return element("tr", "", cell("number", ms(time, 3)), cell("", process), cell("", text));
}

function hopRow(hop) {
  const name = (process) => (process < 0 ? "coordinator" : `seg${process}`);
  return element("tr", "", cell("number", ms(hop.sent, 3)), cell("number", ms(hop.taken, 3)),
    cell("", `${name(hop.sender)} \u2192 ${name(hop.receiver)}`), cell("", hop.up ? "up" : "down"),
    cell("", hop.chunk === null ? "first round" : `chunk ${hop.chunk}`),
    cell("number", hop.lost ? "lost" : `${hop.size.toLocaleString("en")} bytes`));
}

function fit() {
  const spans = exchange.lanes.flatMap((it) => it.spans);
  const start = spans.reduce((least, span) => Math.min(least, span.start), 0);
  const end = spans.reduce((most, span) => Math.max(most, span.end), 0);
  view = { start, length: (end - start || 1) * 1.02 };
  draw();
}

function draw() {
  const lanes = exchange.lanes.map((it) => lane(it.name, it.spans.map(box)));
  byId("timeline").replaceChildren(lane("", ticks()), ...lanes);
}

// Clipped to the view, so that a span's label stays visible when its start is not.
const percent = (time) => Math.min(Math.max((time - view.start) / view.length, -0.01), 1.01) * 100;

function box(span) {
  const node = element("div", `span ${span.activity}`, `${span.activity}: ${span.label}`);
  node.title = `${node.textContent}\n${ms(span.start, 3)} to ${ms(span.end, 3)}`;
  node.style.left = `${percent(span.start)}%`;
  node.style.width = `${percent(span.end) - percent(span.start)}%`;
  return node;
}

function ticks() {
  const power = Math.floor(Math.log10(view.length / TICKS));
  const step = [1, 2, 5, 10].map((n) => n * 10 ** power).find((n) => view.length / n <= TICKS);
  const nodes = [];
  for (let n = Math.ceil(view.start / step); n * step < view.start + view.length; n++) {
    const node = element("div", "tick", ms(n * step, Math.max(0, -power)));
    node.style.left = `${percent(n * step)}%`;
    nodes.push(node);
  }
  return nodes;
}

function zoom(factor, anchor = 0.5) {
  const length = Math.min(Math.max(view.length * factor, 0.01), 1e9);
  view = { start: view.start + (view.length - length) * anchor, length };
  draw();
}

const track = () => document.querySelector(".track").getBoundingClientRect();

byId("timeline").addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : 0.8, (event.clientX - track().left) / track().width);
}, { passive: false });
byId("timeline").onpointerdown = (event) => byId("timeline").setPointerCapture(event.pointerId);
byId("timeline").onpointermove = (event) => {
  if (event.buttons) {
    view.start -= (event.movementX / track().width) * view.length;
    draw();
  }
};
byId("zoom-in").onclick = () => zoom(0.5);
byId("zoom-out").onclick = () => zoom(2);
byId("reset").onclick = fit;
byId("choice").onchange = (event) => show(data.exchanges[event.target.selectedIndex]);
byId("choice").hidden = data.exchanges.length < 2;
byId("choice").append(...data.exchanges.map((it) =>
  new Option(`${it.name}: ${outcome(it)}. ${(it.sql ?? "").slice(0, 100)}`)));
list("notes", data.notes);
show(data.exchanges[0]);
