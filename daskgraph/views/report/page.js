// Names reach the page only as textContent, or through Bokeh's text glyphs and escaped tooltips.
"use strict";

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const { nodes, edges, colours, noun } = data;
const PAGE_ROWS = 100;
const MOST_SPOKES = 40;
const MOST_LABELS = 70;
const MOST_STRETCH = 1.35;
const MARGIN = 70;

const allEdges = [...edges.source.keys()];
const { id: ids = nodes.name, symbol: symbols = nodes.name } = nodes;
const fold = (names) => names.map((name) => name.toLowerCase());
const folded = fold(nodes.name);
const spellings = [nodes.name, ids, symbols];
const foldedSpellings = spellings.map(fold);
const amount = (count, what) => `${count.toLocaleString("en")} ${what}${count === 1 ? "" : "s"}`;
const endsOf = (edge) => [edges.source[edge], edges.target[edge]];
const edgesOf = (node) => allEdges.filter((edge) => endsOf(edge).includes(node));
const isWeak = (edge) => "q_value" in edges && !((edges.q_value[edge] ?? 1) <= data.fdr);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

class Table {
  constructor() {
    const link = (node) => element("button", { className: "node" }, nodes.name[node]);
    const short = (x) => (x !== 0 && x < 0.001 ? x.toExponential(1) : String(x));
    const [from, to] = nodes.regulator ? ["Regulator", "Target"] : ["Between", "and"];
    this.columns = [
      ["source", from, link],
      ["target", to, link],
      ["sign", "Sign", (sign) => (sign < 0 ? "−" : "+")],
      ["score", "Score", (x) => x.toPrecision(3), "The rank of the pair, within this result"],
      ["partial_correlation", "Partial r", (x) => x.toFixed(2), "Blank if the pair was not tested"],
      ["q_value", "q", short, "The least false discovery rate at which this is an edge"],
      ["weight", "Weight", (x) => x.toFixed(2), "In the refined graph"],
    ].filter(([key]) => key in edges);
    for (const [key, label, , title = ""] of this.columns) {
      const button = element("button", { title, onclick: () => this.sortBy(key) }, label);
      $("thead tr").append(element("th", { id: `by-${key}` }, button));
    }
    $("#previous").onclick = () => this.turnTo(this.start - PAGE_ROWS);
    $("#next").onclick = () => this.turnTo(this.start + PAGE_ROWS);
    this.rows = allEdges;
    this.sortBy("score");
  }

  sortBy(key) {
    const isName = key === "source" || key === "target";
    const rising = this.key === key ? !this.rising : isName || key === "q_value";
    const values = isName ? edges[key].map((node) => folded[node]) : edges[key];
    this.order = (a, b) => {
      const [x, y] = [values[a], values[b]];
      return (x === null) - (y === null) || ((x > y) - (x < y)) * (rising ? 1 : -1) || a - b;
    };
    Object.assign(this, { key, rising });
    $("th[aria-sort]")?.removeAttribute("aria-sort");
    $(`#by-${key}`).setAttribute("aria-sort", rising ? "ascending" : "descending");
    this.show(this.rows);
  }

  show(rows) {
    this.rows = [...rows].sort(this.order);
    this.turnTo(0);
  }

  turnTo(start) {
    const page = this.rows.slice(start, start + PAGE_ROWS);
    const cells = (edge) =>
      this.columns.map(([key, , spell]) =>
        element("td", {}, edges[key][edge] === null ? "" : spell(edges[key][edge])),
      );
    $("tbody").replaceChildren(
      ...page.map((edge) => element("tr", { className: isWeak(edge) ? "weak" : "" }, ...cells(edge))),
    );
    const part = page.length < this.rows.length ? `${start + 1}–${start + page.length} of ` : "";
    $("#count").textContent = part + amount(this.rows.length, "edge");
    $("#previous").disabled = start === 0;
    $("#next").disabled = start + PAGE_ROWS >= this.rows.length;
    $(".scroll").scrollTop = 0;
    this.start = start;
  }
}

class Picture {
  constructor(model, onTap) {
    const names = ["plot", "nodes", "edges", "labels"];
    [this.plot, this.dots, this.lines, this.labels] = names.map((n) => model.get_model_by_name(n));
    this.points = [];
    this.ruler = Object.assign(element("canvas").getContext("2d"), { font: "11px helvetica" });
    const watch = (owner, property, react) => owner.properties[property].change.connect(react);
    watch(this.dots.selected, "indices", () => {
      const point = this.points[this.dots.selected.indices[0]];
      if (point) setTimeout(() => onTap(point.node));
    });
    for (const side of ["inner_width", "inner_height"]) watch(this.plot, side, () => this.fit());
    for (const range of [this.plot.x_range, this.plot.y_range]) {
      watch(range, "end", () => {
        cancelAnimationFrame(this.frame);
        this.frame = requestAnimationFrame(() => this.label());
      });
    }
  }

  /** Draw points {node, x, y}, and those of the edges that join two of them. */
  draw(caption, points, links) {
    const at = new Map(points.map((point) => [point.node, point]));
    const scale = Math.min(1.2, Math.max(0.45, Math.sqrt(120 / points.length)));
    links = links.filter((edge) => endsOf(edge).every((node) => at.has(node)));
    const end = (which, axis) => links.map((edge) => at.get(edges[which][edge])[axis]);
    const best = edges.score[links[0]] || 1;
    this.lines.data = {
      x0: end("source", "x"),
      y0: end("source", "y"),
      x1: end("target", "x"),
      y1: end("target", "y"),
      line_color: links.map((edge) => (edges.sign[edge] < 0 ? colours.negative : colours.positive)),
      line_width: links.map((edge) => 0.4 + scale * (0.4 + (2 * edges.score[edge]) / best)),
      line_alpha: links.map((edge) => (isWeak(edge) ? 0.22 : 0.9)),
    };
    for (const point of points) point.size = scale * (8 + 12 * nodes.hub[point.node]);
    const column = (value) => points.map((point) => value(point.node));
    this.points = points;
    this.dots.selected.indices = [];
    this.dots.data = {
      ...Object.fromEntries(["x", "y", "size"].map((key) => [key, points.map((p) => p[key])])),
      marker: column((node) => (nodes.regulator?.[node] ? "square" : "circle")),
      fill_color: column((node) => colourOf(nodes.group[node])),
      name: column((node) => nodes.name[node]),
      about: column(about),
    };
    $("#caption").textContent = caption;
    this.fit();
  }

  /** Show every point. One axis may be stretched a little, to use the room. */
  fit() {
    if (!this.points.length) return this.label();
    const axes = Object.entries({ x: this.plot.inner_width, y: this.plot.inner_height });
    const spans = axes.map(([axis, pixels]) => {
      const values = this.points.map((point) => point[axis]);
      const [low, high] = [Math.min(...values), Math.max(...values)];
      return { axis, pixels, middle: (low + high) / 2, unit: (high - low) / (pixels - MARGIN) };
    });
    const least = Math.max(...spans.map(({ unit }) => unit / MOST_STRETCH), 0.004);
    for (const { axis, pixels, middle, unit } of spans) {
      const half = (Math.max(unit, least) * pixels) / 2;
      this.plot[`${axis}_range`].setv({ start: middle - half, end: middle + half });
    }
    this.label();
  }

  /** Name the points in view, hubs first, passing over any whose name would cover another. */
  label() {
    const { x_range: across, y_range: up, inner_width: width, inner_height: height } = this.plot;
    const named = [];
    const hubsFirst = (a, b) => nodes.hub[b.node] - nodes.hub[a.node];
    for (const point of [...this.points].sort(hubsFirst)) {
      const left = ((point.x - across.start) / (across.end - across.start)) * width;
      const top = ((up.end - point.y) / (up.end - up.start)) * height - point.size / 2;
      if (left < 0 || left > width || top < 0 || top > height) continue;
      const half = this.ruler.measureText(symbols[point.node]).width / 2 + 2;
      const covers = (o) => Math.abs(o.left - left) < o.half + half && Math.abs(o.top - top) < 13;
      if (!named.some(covers) && named.push({ ...point, left, top, half }) === MOST_LABELS) break;
    }
    this.labels.data = {
      x: named.map((point) => point.x),
      y: named.map((point) => point.y),
      text: named.map((point) => symbols[point.node]),
      y_offset: named.map((point) => -point.size / 2 - 1),
    };
  }
}

function colourOf(group) {
  return group < 0 ? colours.grey : colours.groups[group % colours.groups.length];
}

function about(node) {
  if (node in nodes.aside) return `set aside as ${nodes.aside[node]}`;
  const group = nodes.group[node];
  const module = data.modular ? (group < 0 ? "no module, " : `module ${group}, `) : "";
  return `${module}degree ${nodes.degree[node]}, hub strength ${nodes.hub[node].toFixed(2)}`;
}

async function start() {
  const table = new Table();
  await Bokeh.embed.embed_item(JSON.parse($("#figure").textContent), "plot");
  const picture = new Picture(Bokeh.documents[0], showNode);
  const asPoints = (rows = []) => rows.map(([node, x, y]) => ({ node, x, y }));
  const overview = asPoints(data.overview);
  const drawn = allEdges.filter((edge) => edges.drawn[edge]);
  const share = (part, whole) => (part < whole ? `${part.toLocaleString("en")} of ` : "");

  function showWhole() {
    const linked = nodes.degree.filter(Boolean).length;
    const caption = `Network: ${share(overview.length, linked)}${amount(linked, `linked ${noun}`)}`;
    picture.draw(caption, overview, drawn);
    $("#whole").hidden = true;
  }

  function showModule(module) {
    const isMember = (node) => nodes.group[node] === module;
    const points = asPoints(data.modules[module]);
    const size = nodes.group.filter((group) => group === module).length;
    const caption = `Module ${module}: ${share(points.length, size)}${amount(size, noun)}`;
    picture.draw(caption, points, allEdges);
    table.show(allEdges.filter((edge) => endsOf(edge).some(isMember)));
    $("#search").value = "";
    $("#whole").hidden = false;
  }

  /** The node's best neighbours on a wheel, clockwise from the best. */
  function drawAround(node) {
    const own = edgesOf(node);
    const spokes = own.slice(0, MOST_SPOKES);
    const rim = spokes.map((edge, k) => {
      const angle = (2 * Math.PI * k) / spokes.length;
      const reach = spokes.length > MOST_SPOKES / 2 && k % 2 ? 0.78 : 1;
      const other = endsOf(edge).find((end) => end !== node);
      return { node: other, x: reach * Math.sin(angle), y: reach * Math.cos(angle) };
    });
    const cut = spokes.length < own.length ? ` (best ${spokes.length} edges)` : "";
    picture.draw(`${nodes.name[node]}: ${about(node)}${cut}`, [{ node, x: 0, y: 0 }, ...rim], spokes);
    $("#whole").hidden = false;
  }

  function showNode(node) {
    $("#search").value = nodes.name[node];
    table.show(edgesOf(node));
    drawAround(node);
  }

  /** One node's name, ID or symbol gives its edges, and other text those of every name with it. */
  function search() {
    const text = $("#search").value.trim();
    const only = (names, name) =>
      text && names.indexOf(name) === names.lastIndexOf(name) ? names.indexOf(name) : -1;
    const node = [
      ...spellings.map((names) => only(names, text)),
      ...foldedSpellings.map((names) => only(names, text.toLowerCase())),
    ].find((index) => index >= 0);
    if (node !== undefined) {
      table.show(edgesOf(node));
      return drawAround(node);
    }
    const matches = folded.map((name) => name.includes(text.toLowerCase()));
    table.show(allEdges.filter((edge) => endsOf(edge).some((end) => matches[end])));
    if (!$("#whole").hidden) showWhole();
  }

  $("#search").oninput = search;
  $("#whole").onclick = () => {
    $("#search").value = "";
    search();
  };
  $("main").onclick = ({ target }) => {
    if (!target.matches(".node, .module")) return;
    if (target.matches(".node")) showNode(nodes.name.indexOf(target.textContent));
    else showModule(Number(target.value));
    $("#network").scrollIntoView({ block: "nearest" });
  };
  showWhole();
}

start();
