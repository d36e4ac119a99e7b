// Draws the page of `replay --html`. Log text only ever becomes a text node or a title.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const TICKS = 10;
const FEW_HOPS = 60;
let exchange;
let view; // the visible milliseconds: {start, length}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const ms = (value, digits = 1) => (value === null ? "" : `${value.toFixed(digits)} ms`);
const outcome = (it) => it.ending + (it.total_ms ? `, ${ms(it.total_ms)}` : "");
const cell = (className, content) => element("td", className, content);
const processName = (segment) => (segment < 0 ? "coordinator" : `seg${segment}`);
const hasFailed = (hop) => hop.fate === "damaged" || hop.fate === "missing";
const direction = (hop) => (hop.up ? "up" : "down");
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
  byId("routed").hidden = byId("arrows-choice").hidden = !exchange.hops.length;
  byId("routed").open = exchange.hops.length <= FEW_HOPS;
  byId("timeline").classList.toggle("with-hops", exchange.hops.length > 0);
  const chunks = [...new Set(exchange.hops.map((hop) => hop.carries))];
  byId("arrows").replaceChildren(...["all hops", ...chunks].map((text) => new Option(text)));
  const activities = new Set(exchange.lanes.flatMap((it) => it.spans.map((span) => span.activity)));
  byId("legend").replaceChildren(...[...activities].map((it) => element("span", it, it)));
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
  const isNotice = hop.lost && hop.fate !== "damaged";
  return element("tr", hasFailed(hop) ? "failed" : "",
    cell("number", ms(hop.sent, 3)), cell("number", ms(hop.taken, 3)),
    cell("", `${processName(hop.sender)} \u2192 ${processName(hop.receiver)}`),
    cell("", direction(hop)), cell("", hop.carries),
    cell("number", isNotice ? "lost" : `${hop.size.toLocaleString("en")} bytes`),
    cell("", hop.fate === "taken" ? "" : hop.fate));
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
  byId("timeline").replaceChildren(lane("", ticks()), ...lanes, arrows());
}

function svgElement(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  return node;
}

// A line for each hop, from its sender's lane when it was sent to its receiver's when it was taken.
function arrows() {
  const chosen = byId("arrows").selectedIndex > 0 ? byId("arrows").value : null;
  const hops = exchange.hops.filter((hop) => !chosen || hop.carries === chosen);
  const svg = svgElement("svg", { class: hops.length > FEW_HOPS ? "crowded" : "" });
  const x = (time) => `${((time - view.start) / view.length) * 100}%`;
  const y = (segment) => {
    const at = exchange.lanes.findIndex((it) => it.segment === segment);
    return `${((at + 1.8) / (exchange.lanes.length + 1)) * 100}%`;
  };
  for (const hop of hops) {
    const [sent, taken] = [hop.sent ?? hop.taken, hop.taken ?? hop.sent];
    const kind = hasFailed(hop) ? "failed" : hop.lost ? "lost" : direction(hop);
    const ends = { x1: x(sent), y1: y(hop.sender), x2: x(taken), y2: y(hop.receiver) };
    if (sent !== null) svg.append(svgElement("line", { class: `hop ${kind}`, ...ends }));
  }
  return svg;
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
byId("arrows").onchange = draw;
byId("choice").onchange = (event) => show(data.exchanges[event.target.selectedIndex]);
byId("choice").hidden = data.exchanges.length < 2;
byId("choice").append(...data.exchanges.map((it) =>
  new Option(`${it.name}: ${outcome(it)}. ${(it.sql ?? "").slice(0, 100)}`)));
list("notes", data.notes);
show(data.exchanges[0]);
