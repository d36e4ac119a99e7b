// Draws the page of `predict --html`. Figures arrive as text, and as numbers only for drawing.
// The first colour is for the run with no filter.
const COLOURS = ["#aaa", "#56b4e9", "#e69f00", "#5fd0ae", "#dd9bc0", "#f47c5c", "#c9b900", "#a9f"];
const CHART = { width: 540, height: 300, left: 62, right: 40, top: 26, bottom: 44 };
const BOX = { width: 290, height: 40, pitch: 54 };
const ARC_STEP = 44; // how much further an arc bends out for each table that it passes
const colour = (at) => COLOURS[at && 1 + ((at - 1) % (COLOURS.length - 1))];
const row = (...cells) => element("tr", "", ...cells);
const label = (x, y, anchor, text) => svgElement("text", { x, y, "text-anchor": anchor }, text);

function styled(node, style) {
  Object.entries(style).forEach(([name, value]) => node.style.setProperty(name, value));
  return node;
}

// `extra` gives one more cell for each row.
function table({ headings, rows, labels }, extra = () => "") {
  const isWord = (at) => at < labels || headings[at] === "change";
  const head = headings.map((text, at) => element("th", isWord(at) ? "word" : "", text));
  const body = rows.map((cells, at) =>
    row(...cells.map((it, column) => cell(isWord(column) ? "" : "number", it)), extra(at)));
  return element("table", "", element("thead", "", row(...head)), element("tbody", "", ...body));
}

function bar(share, className = "", ...over) {
  const filled = styled(element("div", `share ${className}`), { width: `${share * 100}%` });
  return cell("", element("div", "bar", filled, ...over));
}

function show(answer) {
  byId("title").textContent = `Prediction for ${answer.target}`;
  for (const id of ["sql", "headline", "advice", "to_try"]) byId(id).textContent = answer[id];
  list("notes", answer.notes);
  const survey = answer.curve ? curve(answer.curve) : answer.map ? map(answer.map) : [];
  byId("survey").replaceChildren(...survey);
  const longest = Math.max(...answer.variants.map((it) => it.ms[2]));
  const alternatives = table(answer.alternatives, (at) => {
    const [low, likely, high] = answer.variants[at].ms.map((it) => it / longest);
    const range = { left: `${low * 100}%`, width: `${(high - low) * 100}%` };
    return bar(likely, "", styled(element("div", "whisker"), range));
  });
  byId("alternatives").replaceChildren(alternatives);
  [...alternatives.tBodies[0].rows].forEach((line, at) => {
    const radio = Object.assign(element("input", ""), { type: "radio", name: "variant" });
    radio.ariaLabel = answer.variants[at].name;
    line.cells[0].prepend(radio, " ");
    line.onclick = () => {
      radio.checked = true;
      showVariant(answer.variants[at]);
    };
    if (at === answer.first) line.onclick();
  });
}

function showVariant(variant) {
  byId("variant").textContent = `In detail: ${variant.name}`;
  byId("path").replaceChildren(table(variant.path, (at) => bar(...variant.parts[at])));
  byId("filtered").hidden = !variant.filters.rows.length;
  byId("filters").replaceChildren(table(variant.filters));
  byId("graph").replaceChildren(graph(variant.graph));
  const rows = variant.plan.map((it) => [planTitle(it), it.rows, it.cpu, sharePercent(it.share)]);
  const plan = { headings: ["", "rows", "processor", "of the time"], rows, labels: 1 };
  byId("plan").replaceChildren(
    table(plan, (at) => (rows[at][3] ? bar(variant.plan[at].share) : "")));
  showTimeline(variant.lanes, (span) => span.label);
}

const sharePercent = (share) => (share < 0.005 ? "" : `${Math.round(share * 100)}%`);

function planTitle(node) {
  const about = node.filter && element("span", "filter", node.filter);
  return styled(element("div", "node", node.title, about), { "--depth": node.depth });
}

// The tables in a column. Arrows that go down are on the left, and those that go up on the right.
function graph({ tables, arrows }) {
  const { width, height, pitch } = BOX;
  const reach = (sign) =>
    ARC_STEP * Math.max(0, ...arrows.map((it) => (it.to - it.from) * sign + 1));
  const left = reach(1) + 1;
  const size = { width: left + width + reach(-1) + 1, height: tables.length * pitch };
  const svg = svgElement("svg", size);
  tables.forEach(([name, rows], at) => {
    const [x, y] = [left + width / 2, at * pitch + 1];
    const title = label(x, y + 17, "middle", name.replace(/^(.{33})..+/u, "$1\u2026"));
    title.classList.add("name");
    svg.append(svgElement("g", {}, svgElement("title", {}, name),
      svgElement("rect", { x: left, y, width, height, rx: 4 }), title,
      label(x, y + 33, "middle", rows)));
  });
  for (const { from, to, pruned, title } of arrows) {
    const side = to >= from ? -1 : 1;
    const x = side < 0 ? left : left + width;
    const [start, end] = [from * pitch + height / 2 - side * 9, to * pitch + height / 2 + side * 9];
    const bend = side * ARC_STEP * Math.max(Math.abs(to - from), 1);
    const [tail, control] = [x + side * 8, x + bend * 1.3];
    const d = `M${x} ${start}C${control} ${start} ${control} ${end} ${tail} ${end}`;
    svg.append(svgElement("g", { class: "arrow" }, svgElement("title", {}, title),
      svgElement("path", { d }),
      svgElement("polygon", { points: `${x},${end} ${tail},${end - 4} ${tail},${end + 4}` }),
      label(x + bend, (start + end) / 2 + 4, "middle", pruned)));
  }
  return svg;
}

function key(names) {
  const swatch = (name, at) => styled(element("span", "", name), { background: colour(at) });
  return element("p", "key", ...names.map(swatch));
}

function map({ axes: [down, across], names, cells, key: explanation }) {
  const heading = (text, colSpan = 1) => Object.assign(element("th", "", text), { colSpan });
  const square = ([name, speedUp]) => styled(
    element("td", speedUp.endsWith("?") ? "unclear" : "", speedUp, element("small", "", name)),
    { "background-color": name ? colour(names.indexOf(name)) : "#eee" });
  const grid = element("table", "map",
    row(heading(""), heading(across.setting, across.values.length)),
    row(heading(down.setting), ...across.values.map((it) => heading(it))),
    ...cells.map((line, at) => row(heading(down.values[at]), ...line.map(square))));
  return [element("h2", "", "What wins where, predicted"), element("div", "wide", grid),
    element("p", "", explanation)];
}

function curve(it) {
  const time = (value) => (value < 1000 ? `${value} ms` : `${value / 1000} s`);
  const charts = element("div", "charts",
    chart(it, "Time", (point) => [point.ms, point.ms, point.ms], time),
    chart(it, "Speed-up over no filter, and range", (point) => point.speed_up, (y) => `${y}x`));
  return [element("h2", "", `Predicted as ${it.setting} varies`), key(Object.keys(it.lines)),
    charts, ...it.findings.map((text) => element("p", "", text)),
    element("details", "wide", element("summary", "", "The figures"), table(it.table))];
}

// From values to pixels; logarithmic if it can be.
function scale(values, from, to) {
  const warp = Math.min(...values) > 0 ? Math.log : (value) => value;
  const [low, high] = [warp(Math.min(...values)), warp(Math.max(...values))];
  return (value) => from + ((warp(value) - low) / (high - low || 1)) * (to - from);
}

function roundValues(low, high) {
  const digits = high / low > 300 ? [1] : high / low > 8 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 6, 8];
  const powers = Array.from({ length: 24 }, (_, at) => at - 8);
  const all = powers.flatMap((power) => digits.map((digit) => Number(`${digit}e${power}`)));
  return all.filter((value) => low <= value && value <= high);
}

// `pick` gives a point's likely, low and high value.
function chart({ setting, values, lines, break_evens }, title, pick, write) {
  const { width, height, left, right, top, bottom } = CHART;
  const heights = Object.values(lines).flat().flatMap((point) => pick(point) ?? []);
  if (!heights.length) return "";
  const [low, high] = [Math.min(...heights) / 1.2, Math.max(...heights) * 1.2];
  const x = scale(values.map(([at]) => at), left, width - right);
  const y = scale([low, high], height - bottom, top);
  const upright = (at, className) =>
    svgElement("path", { class: className, d: `M${x(at)} ${top}V${height - bottom}` });
  const svg = svgElement("svg", { viewBox: `0 0 ${width} ${height}` },
    label(left, 14, "start", title), label((left + width) / 2, height - 6, "middle", setting));
  for (const value of roundValues(low, high)) {
    svg.append(label(left - 6, y(value) + 4, "end", write(value)),
      svgElement("path", { class: "grid", d: `M${left} ${y(value)}H${width - right}` }));
  }
  let free = -Infinity; // where the last label ended
  for (const [at, text] of values) {
    const half = text.length * 3.5 + 4;
    if (x(at) - half < free) continue;
    svg.append(upright(at, "grid"), label(x(at), height - bottom + 16, "middle", text));
    free = x(at) + half;
  }
  Object.values(lines).forEach((line, at) => {
    const known = line.filter(pick);
    const through = (which) => known.map((point) => [x(point.x), y(pick(point)[which])]);
    const [fill, points] = [colour(at), [...through(1), ...through(2).reverse()].join(" ")];
    const stroke = { stroke: fill, "stroke-width": at ? 2 : 4, fill: "none" };
    svg.append(svgElement("polygon", { points, fill, opacity: 0.2 }),
      svgElement("polyline", { points: through(0).join(" "), ...stroke }),
      ...through(0).map(([cx, cy]) => svgElement("circle", { cx, cy, r: 3, fill })));
  });
  svg.append(...break_evens.map((at) => upright(at, "break-even")));
  return svg;
}

byId("choice").onchange = (event) => show(data[event.target.selectedIndex]);
byId("choice").hidden = data.length < 2;
byId("choice").append(...data.map((it) => new Option(`${it.name}: ${it.sql.slice(0, 100)}`)));
show(data[0]);
