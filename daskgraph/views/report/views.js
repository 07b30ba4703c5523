// The result as records, and what each address shows of it. Every count is taken from `edges`.

const data = JSON.parse(document.querySelector("#data").textContent);
const { colours, noun } = data;
const MOST_SPOKES = 40;
const MOST_TRAITS = 3;

const records = (columns) =>
  (Object.values(columns)[0] ?? []).map((_, row) =>
    Object.fromEntries(Object.entries(columns).map(([field, values]) => [field, values[row]])),
  );
const address = (parts) => `#${new URLSearchParams(parts)}`;
const ends = (edge) => [edge.source, edge.target];
const tested = "q_value" in data.edges;
const isSignificant = (edge) => (edge.q_value ?? 1) <= data.fdr;

const nodes = records(data.nodes);
const modules = new Map(records(data.modules).map((row) => [row.module, { ...row, nodes: [], edges: [] }]));
const edges = records(data.edges);
const enrichments = records(data.enrichments ?? {});
const associations = records(data.associations ?? {});
for (const row of associations) Object.assign(row, { label: row.trait + (row.level ? `: ${row.level}` : ""), weak: !isSignificant(row) });
const symbolCounts = new Map();
for (const { symbol } of nodes) symbolCounts.set(symbol, symbolCounts.has(symbol) ? 2 : 1);
nodes.forEach((node, place) => {
  const { name, symbol } = node;
  const label = !symbol ? name : symbolCounts.get(symbol) > 1 ? `${symbol} (${name})` : symbol;
  const spellings = [name, symbol || name].map((text) => text.toLowerCase());
  Object.assign(node, { place, label, spellings, edges: [], href: address({ [noun]: name }) });
  modules.get(node.module)?.nodes.push(node);
});
for (const edge of edges) {
  Object.assign(edge, { source: nodes[edge.source], target: nodes[edge.target] });
  edge.weak = tested && !isSignificant(edge);
  for (const node of ends(edge)) node.edges.push(edge);
  if (edge.source.module === edge.target.module) modules.get(edge.source.module)?.edges.push(edge);
}
for (const part of [...nodes, ...modules.values()]) {
  part.edge_count = part.edges.length;
  part.significant = part.edges.filter(isSignificant).length;
}
const hubsFirst = (a, b) => b.hub_strength - a.hub_strength || b.edge_count - a.edge_count;
for (const module of modules.values()) {
  module.hubs = module.nodes.sort(hubsFirst).slice(0, 3);
  Object.assign(module, { size: module.nodes.length, href: address({ module: module.module }) });
  module.sets = enrichments.filter((row) => row.module === module.module);
  module.follows = associations.filter((row) => row.module === module.module && !row.weak).slice(0, MOST_TRAITS);
  if (data.enrichments) Object.assign(module, { gene_set: module.sets[0]?.gene_set, q_value: module.sets[0]?.q_value });
}
const analysed = nodes.filter((node) => !node.status);
analysed.sort((a, b) => b.significant - a.significant || b.edge_count - a.edge_count);

const link = ({ href, label, name = "" }) => element("a", { href, title: name }, label);
const moduleLink = (number, label = `module ${number}`) => link({ href: modules.get(number).href, label });
const share = (part, whole, what) => (part < whole ? `${part.toLocaleString("en")} of ` : "") + amount(whole, what);

const small = (x) => (x === 0 ? "<1e-300" : x < 0.001 ? x.toExponential(1) : String(x));
const qIs = ({ q_value }) => `q ${q_value ? "= " : ""}${small(q_value)}`;

/** A line of [name, evidence] pairs. */
function findings(lead, found, otherwise) {
  const parts = found.flatMap(([name, evidence]) => ["; ", element("b", {}, name), element("i", {}, ` (${evidence})`)]);
  return element("p", {}, `${lead} `, ...(found.length ? parts.slice(1) : [otherwise]), ".");
}

function tally(some, where = "") {
  const significant = some.filter(isSignificant).length.toLocaleString("en").replace(/^0$/, "none");
  if (!some.length) return `no edge${where}`;
  return amount(some.length, "edge") + where + (tested ? `, ${significant} significant` : "");
}

/** A scene of nodes at [place, x, y], and those of `some` edges that join two of them. */
function sceneOf(title, points, some) {
  const drawn = new Set(points.map(([place]) => nodes[place]));
  const lines = some.filter((edge) => ends(edge).every((node) => drawn.has(node)));
  const present = new Set([...drawn].map((node) => node.module).filter((module) => module != null));
  const coloured = [...present].slice(0, colours.modules.length);
  const colourOf = ({ module }) =>
    !modules.size ? colours.modules[0] : module == null ? colours.grey : (colours.modules[coloured.indexOf(module)] ?? colours.other);
  const has = (test) => [...drawn].some(test);
  const strongest = lines.reduce((most, edge) => Math.max(most, edge.score), 0) || 1;
  const key = [
    ...coloured.map((module) => ["●", colourOf({ module }), `Module ${module}`]),
    present.size > coloured.length && ["●", colours.other, "Other modules"],
    modules.size && has((node) => node.module == null) && ["●", colours.grey, "In no module"],
    has((node) => node.regulator) && ["■", colours.other, "Regulator"],
    drawn.size > 1 && ["•●", colours.other, data.key.size],
    lines.some((edge) => edge.sign > 0) && ["━", colours.positive, data.key.positive],
    lines.some((edge) => edge.sign < 0) && ["━", colours.negative, data.key.negative],
    lines.some((edge) => edge.weak) && ["┅", colours.positive, `Not significant (q > ${data.fdr})`],
  ];
  return {
    title,
    largest: 60,
    key: key.filter(Boolean),
    dots: points.map(([place, x, y]) => {
      const node = nodes[place];
      const [shape, about] = [node.regulator ? "rectangle" : "ellipse", `${node.label}: ${tally(node.edges)}`];
      const size = 0.2 + 0.25 * node.hub_strength;
      return { id: `n${place}`, x, y, size, shape, about, colour: colourOf(node), label: node.label, href: node.href };
    }),
    lines: lines.map((edge) => ({
      source: `n${edge.source.place}`,
      target: `n${edge.target.place}`,
      width: 1 + (2.5 * edge.score) / strongest,
      colour: edge.sign < 0 ? colours.negative : colours.positive,
      dashed: edge.weak,
    })),
  };
}

/** A dot for each module, and a line for the edges between two. */
function sceneOfModules(some) {
  const drawn = new Set(data.drawings.overview.map(([module]) => module));
  const between = new Map();
  for (const edge of some) {
    const pair = ends(edge).map((node) => node.module).sort((a, b) => a - b);
    if (pair[0] !== pair[1] && pair.every((module) => drawn.has(module))) {
      between.set(String(pair), (between.get(String(pair)) ?? 0) + 1);
    }
  }
  const sizes = [...drawn].map((module) => modules.get(module).size);
  const [least, most, widest] = [Math.min(...sizes), Math.max(...sizes), Math.max(...between.values())];
  const span = (low, high) => (low < high ? `${low} to ` : "");
  const [plain, enriched] = colours.modules;
  const key = [
    ["●", plain, `Module; area for its ${span(least, most)}${amount(most, noun)}`],
    [...modules.values()].some((module) => module.gene_set) && ["●", enriched, "Enriched for a gene set"],
    between.size && ["━", colours.positive, `${span(Math.min(...between.values()), widest)}${amount(widest, "edge")} between two modules`],
  ];
  return {
    title: share(drawn.size, modules.size, "module") + (drawn.size < modules.size ? ", the largest" : ""),
    largest: 110,
    key: key.filter(Boolean),
    dots: data.drawings.overview.map(([number, x, y]) => {
      const { size, hubs, href, gene_set } = modules.get(number);
      const about = `Module ${number}: ${amount(size, noun)}\n${hubs.map((hub) => hub.label).join(", ")}\n${gene_set ?? ""}`;
      const label = `${number}: ${hubs[0].label}`;
      return { id: `m${number}`, x, y, size: Math.sqrt(size / most), colour: gene_set ? enriched : plain, label, short: String(number), about, href };
    }),
    lines: [...between].map(([pair, count]) => {
      const [module, and] = pair.split(",");
      const [width, about] = [1 + 5 * ((count - 1) / widest), `${amount(count, "edge")} between modules ${module} and ${and}`];
      return { source: `m${module}`, target: `m${and}`, width, colour: colours.positive, about, href: address({ module, and }) };
    }),
  };
}

// A view has a `heading`, a `summary`, the rows of its `tables`, and a `scene` of some of its edges.

function wholeView(byNode) {
  const { whole, overview } = data.drawings;
  const linked = analysed.filter((node) => node.edge_count).length;
  const grey = analysed.filter((node) => node.module == null).length;
  const byModule = overview && !(byNode && whole);
  const other = byModule ? { href: "#all", label: `Draw every ${noun}` } : { href: "#", label: "Draw the modules" };
  const tables = { edges, nodes: analysed };
  return {
    heading: data.heading,
    summary: [
      `${capital(tally(edges))}. `,
      modules.size && grey ? `In no module: ${amount(grey, noun)}. ` : "",
      overview && whole ? link(other) : "",
    ],
    tables: modules.size ? { modules: [...modules.values()], ...tables } : tables,
    scene: (some) => (byModule ? sceneOfModules(some) : sceneOf(share(whole.length, linked, `linked ${noun}`), whole, some)),
  };
}

function moduleView(module) {
  const points = data.drawings.modules[module.module];
  const outward = module.nodes.reduce((sum, node) => sum + node.edge_count, 0) - 2 * module.edge_count;
  const chance = tested && !module.significant ? `The ${noun}s vary together, but no pair is shown to be directly related. ` : "";
  const sets = module.sets.map((set) => [set.gene_set, `${set.overlap} of its ${amount(set.set_size, noun)}, ${qIs(set)}`]);
  const traits = module.follows.map((row) => [row.label, `r = ${row.effect.toFixed(2)}, ${qIs(row)}`]);
  return {
    heading: `Module ${module.module}`,
    summary: [
      `${amount(module.size, noun)}, with ${tally(module.edges, " among them")}. ${chance}`,
      outward ? `Leading out of the module: ${amount(outward, "more edge")}. ` : "",
      data.enrichments ? findings("Enriched for", sets, "none of the gene sets") : "",
      data.associations ? findings("Follows", traits, "none of the traits") : "",
    ],
    tables: { nodes: module.nodes, edges: module.edges },
    scene: (some) => sceneOf(`Module ${module.module}: ${share(points.length, module.size, noun)}`, points, some),
  };
}

/** The edges between two modules, with the ends of the best in a column for each. */
function betweenView(pair) {
  const joining = edges.filter((edge) => pair.every(({ module }) => ends(edge).some((node) => node.module === module)));
  const heading = `Between modules ${pair[0].module} and ${pair[1].module}`;
  const scene = (some) => {
    const best = some.slice(0, MOST_SPOKES);
    const sides = pair.map(({ module }) => [...new Set(best.flatMap(ends))].filter((node) => node.module === module));
    const gap = Math.max(2, ...sides.map((side) => side.length / 2));
    const points = sides.flatMap((side, x) => side.map((node, y) => [node.place, x * gap, y - side.length / 2]));
    return sceneOf(`${heading}: ${share(best.length, some.length, "edge")}`, points, best);
  };
  const [one, other] = pair.map(({ module }) => moduleLink(module));
  return { heading, summary: [`${capital(tally(joining))}. See `, one, " or ", other, "."], tables: { edges: joining }, scene };
}

/** A node's best neighbours on a wheel, clockwise from the best. */
function nodeView(node) {
  const scene = (some) => {
    const spokes = some.slice(0, MOST_SPOKES);
    const rim = spokes.map((edge, k) => {
      const angle = (2 * Math.PI * k) / spokes.length;
      const reach = spokes.length > MOST_SPOKES / 2 && k % 2 ? 2.3 : 3;
      return [ends(edge).find((end) => end !== node).place, reach * Math.sin(angle), -reach * Math.cos(angle)];
    });
    return sceneOf(`${node.label}: ${share(spokes.length, some.length, "edge")}`, [[node.place, 0, 0], ...rim], spokes);
  };
  const home = node.module != null ? ["In ", moduleLink(node.module), "."] : modules.size ? ["In no module."] : [];
  return {
    heading: node.symbol ? `${node.symbol} (${node.name})` : node.name,
    summary: node.status ? [`Set aside as ${node.status}, so it was not analysed.`] : [`${capital(tally(node.edges))}. `, ...home],
    tables: { edges: node.edges },
    scene,
  };
}
