// Draws the page of `replay --html`.
const FEW_HOPS = 60;
let exchange;

const outcome = (it) => it.ending + (it.total_ms ? `, ${ms(it.total_ms)}` : "");
const processName = (segment) => (segment < 0 ? "coordinator" : `seg${segment}`);
const hasFailed = (hop) => hop.fate === "damaged" || hop.fate === "missing";
const direction = (hop) => (hop.up ? "up" : "down");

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
  byId("critical").hidden = !exchange.critical_path.length;
  byId("timed").hidden = !exchange.lanes.length;
  byId("log").open = !exchange.lanes.length;
  showTimeline(exchange.lanes, (span) => `${span.activity}: ${span.label}`, arrows);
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

byId("arrows").onchange = draw;
byId("choice").onchange = (event) => show(data.exchanges[event.target.selectedIndex]);
byId("choice").hidden = data.exchanges.length < 2;
byId("choice").append(...data.exchanges.map((it) =>
  new Option(`${it.name}: ${outcome(it)}. ${(it.sql ?? "").slice(0, 100)}`)));
list("notes", data.notes);
show(data.exchanges[0]);
