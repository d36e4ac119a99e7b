// What the pages share. A user's text only ever becomes a text node or a title.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const TICKS = 10;
let timeline; // the arguments of showTimeline
let view; // the visible milliseconds: {start, length}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

const ms = (value, digits = 1) => (value === null ? "" : `${value.toFixed(digits)} ms`);
const cell = (className, content) => element("td", className, content);
const lane = (name, children) =>
  element("div", "lane", element("div", "name", name), element("div", "track", ...children));

function list(id, texts) {
  byId(id).replaceChildren(...texts.map((text) => element("li", "", text)));
}

// A lane has a name and spans. A span's `activity` is its class; `overlay` is drawn over them all.
function showTimeline(lanes, caption, overlay = () => "") {
  timeline = { lanes, caption, overlay };
  const activities = new Set(lanes.flatMap((it) => it.spans.map((span) => span.activity)));
  byId("legend").replaceChildren(...[...activities].map((it) => element("span", it, it)));
  fit();
}

function fit() {
  const spans = timeline.lanes.flatMap((it) => it.spans);
  const start = spans.reduce((least, span) => Math.min(least, span.start), 0);
  const end = spans.reduce((most, span) => Math.max(most, span.end), 0);
  view = { start, length: (end - start || 1) * 1.02 };
  draw();
}

function draw() {
  const lanes = timeline.lanes.map((it) => lane(it.name, it.spans.map(box)));
  byId("timeline").replaceChildren(lane("", ticks()), ...lanes, timeline.overlay());
}

// Clipped to the view, so that a span's label stays visible when its start is not.
const percent = (time) => Math.min(Math.max((time - view.start) / view.length, -0.01), 1.01) * 100;

function box(span) {
  const node = element("div", `span ${span.activity}`, timeline.caption(span));
  node.classList.toggle("critical", span.critical === true);
  node.title = `${node.textContent}\n${ms(span.start, 3)} to ${ms(span.end, 3)}`;
  node.style.left = `${percent(span.start)}%`;
  node.style.width = `${percent(span.end) - percent(span.start)}%`;
  return node;
}

function ticks() {
  const power = Math.floor(Math.log10(view.length / TICKS));
  const step = [1, 2, 5, 10].map((n) => n * 10 ** power).find((n) => view.length / n <= TICKS);
  const label = (time) => (step < 1000 ? ms(time, Math.max(0, -power)) : `${time / 1000} s`);
  const nodes = [];
  for (let n = Math.ceil(view.start / step); n * step < view.start + view.length; n++) {
    const node = element("div", "tick", label(n * step));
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

function button(id, text, ariaLabel, onclick) {
  return Object.assign(element("button", "", text), { id, ariaLabel, onclick });
}

byId("controls").append(element("small", "", "Scroll to zoom, drag to move. "),
  button("zoom-in", "+", "Zoom in", () => zoom(0.5)), " ",
  button("zoom-out", "\u2212", "Zoom out", () => zoom(2)), " ", button("reset", "Fit", "Fit", fit));
