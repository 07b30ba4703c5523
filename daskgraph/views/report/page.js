// The columns of the tables, and the page's controls. The view follows the address after "#".

const $ = (selector) => document.querySelector(selector);
const fixed = (x) => x.toFixed(2);
const number = (field, title, width, show, headerTooltip) => ({ field, title, width, show, headerTooltip });
const qValue = (field) => ({ ...number(field, "q", 84, small, "The false discovery rate, rounded up"), headerSortStartingDir: "asc" });
const estimate = (field, group) => ({
  ...number(field, `Partial r in ${group}`, 120, fixed),
  written: (value) => ({ [`partial_correlation_${group}`]: value }),
});
const stability = number("stability", "Stability", 84, fixed, "How often it recurs in subsamples, from 0 to 1");
const counts = [number("edge_count", "Edges", 70), tested && number("significant", "Significant", 98)];
const collator = new Intl.Collator("en", { numeric: true });

function nodeColumn(field, title) {
  const of = (value, row = value) => (field === "name" ? row : value);
  const [name, symbol] = field === "name" ? [noun, "symbol"] : [field, `${field}_symbol`];
  const symbols = (node) => (data.nodes.symbol ? { [symbol]: node.symbol } : {});
  return {
    field,
    title,
    show: (value, row) => link(of(value, row)),
    sorter: (a, b, one, other) => collator.compare(of(a, one.getData()).label, of(b, other.getData()).label),
    written: (value, row) => ({ [name]: of(value, row).name, ...symbols(of(value, row)) }),
  };
}

/** The columns for which the rows have a value. */
const present = (rows, columns) => columns.filter((column) => column && (!rows.length || column.field in rows[0]));
const moduleColumn = { ...number("module", "Module", 78, (module) => moduleLink(module, module)), headerSortStartingDir: "asc" };
const COLUMNS = {
  edges: [
    nodeColumn("source", data.nodes.regulator ? "Regulator" : "Between"),
    nodeColumn("target", data.nodes.regulator ? "Target" : "and"),
    ...(data.groups
      ? [estimate("estimate_a", data.groups[0]), estimate("estimate_b", data.groups[1]), number("difference", "Difference", 96, fixed)]
      : [
          number("sign", "Sign", 58, (sign) => (sign < 0 ? "-" : "+")),
          number("score", "Score", 72, (x) => x.toPrecision(3), "Ranks the pairs within this result"),
        ]),
    number("partial_correlation", "Partial r", 80, fixed, "Partial correlation; blank if the pair was not tested"),
    qValue("q_value"),
    number("weight", "Weight", 74, fixed, "In the refined graph; blank if the edge is not in it"),
    stability,
  ].filter(({ field }) => field in data.edges),
  nodes: present(nodes, [
    nodeColumn("name", capital(noun)),
    moduleColumn,
    number("membership", "Membership", 110, fixed, "Correlation with the module's profile (kME)"),
    ...counts,
  ]),
  modules: present([...modules.values()], [
    { ...moduleColumn, show: (module) => moduleLink(module, `Module ${module}`), width: 96, hozAlign: "left", headerHozAlign: "left" },
    number("size", `${capital(noun)}s`, 76),
    ...counts,
    stability,
    {
      field: "hubs",
      title: "Hubs",
      headerSort: false,
      show: (hubs) => element("span", {}, ...hubs.flatMap((hub) => [link(hub), " "])),
      written: (hubs) => ({ hubs: hubs.map((hub) => hub.label).join(" ") }),
    },
    { field: "gene_set", title: "Enriched for", widthGrow: 1.7, show: (name) => name.replaceAll("_", " ") },
    qValue("q_value"),
  ]),
};

const picture = new Picture($("#plot"), $("#key"));
const table = new Table($("#table"));
let view, tab;

/** Draw the view's picture and table, with the edges that pass every filter. */
function refresh() {
  const { q, sign, refined, stable } = Object.fromEntries(new FormData($("#filters")));
  const passes = (edge) =>
    (!q || (edge.q_value ?? 1) <= Number(q)) &&
    (!sign || edge.sign === Number(sign)) &&
    (!refined || edge.weight != null) &&
    (!stable || edge.stability >= Number(stable));
  const tables = { ...view.tables, edges: view.tables.edges.filter(passes) };
  const nouns = { modules: "module", nodes: noun, edges: "edge" };
  const button = (name) =>
    element(
      "button",
      { name, role: "tab", ariaSelected: name === tab, onclick: () => ((tab = name), refresh()) },
      share(tables[name].length, view.tables[name].length, nouns[name]),
    );
  $("#tabs").replaceChildren(...Object.keys(tables).map(button));
  const scene = view.scene(tables.edges);
  const chosen = [...$("#filters").elements].filter((menu) => menu.value).map((menu) => menu.selectedOptions[0].text);
  if (chosen.length) scene.key.push(["", "", `Only: ${chosen.join(", ").toLowerCase()}`]);
  $("#caption").textContent = scene.dots.length ? scene.title : "There is no edge to draw.";
  picture.draw(scene);
  return table.show(`${view.heading} ${nouns[tab]}s`, COLUMNS[tab], tables[tab]);
}

async function navigate() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [one, other] = ["module", "and"].map((key) => modules.get(parseInt(asked.get(key))));
  $("#search").value = asked.get(noun) ?? "";
  const node = suggest();
  if (node) clearSearch();
  if (node) view = nodeView(node);
  else if (one && other && one !== other) view = betweenView([one, other]);
  else view = one ? moduleView(one) : wholeView(asked.has("all"));
  [tab] = Object.keys(view.tables);
  $("#heading").textContent = view.heading;
  $("#summary").replaceChildren(...view.summary);
  $("#home").hidden = !node && !one;
  await refresh();
  document.body.dataset.shown = location.hash;
}

/** List what the search box matches, and return the node that it names, if just one. */
function suggest() {
  const text = $("#search").value.trim();
  const { exact, matches } = text ? search(nodes, text) : { exact: [], matches: [] };
  const verdict = `No ${noun} of that name.${matches.length ? " Near matches:" : ""}`;
  $("#matches").replaceChildren(...(text && !exact.length ? [element("p", {}, verdict)] : []), ...matches.map(link));
  return exact.length === 1 && exact[0];
}

function clearSearch() {
  $("#search").value = "";
  $("#matches").replaceChildren();
}

$("#search").oninput = suggest;
$("#search").onkeydown = ({ key }) => {
  const node = key === "Enter" && suggest();
  if (node) location.hash = node.href;
  if (node || key === "Escape") clearSearch();
};
$("#matches").onclick = () => setTimeout(clearSearch);
$("#filters").onchange = refresh;
$("#in").onclick = () => picture.zoom(1.5);
$("#out").onclick = () => picture.zoom(1 / 1.5);
$("#fit").onclick = () => picture.fit();
$("#save").onclick = async () => save(await picture.slide(), `${view.heading}.png`);
for (const tile of document.querySelectorAll("nav button")) {
  tile.onclick = () => $(`#${tile.value}`).scrollIntoView();
}
addEventListener("hashchange", () => {
  navigate();
  if ($("#heading").getBoundingClientRect().top < 0) $("#explorer").scrollIntoView();
});

if ($("#trait-table")) {
  const columns = [
    COLUMNS.modules[0],
    COLUMNS.modules.find(({ field }) => field === "hubs"),
    { field: "label", title: "Trait", written: (_, { trait, level }) => ({ trait, level }) },
    number("effect", "Correlation", 100, fixed, "Of the module's profile with the trait, given the covariates"),
    qValue("q_value"),
  ];
  const rows = associations.map((row) => ({ ...row, hubs: modules.get(row.module).hubs }));
  new Table($("#trait-table")).show("modules against traits", columns, rows);
}
if ($("#sample-table")) {
  const columns = [
    { field: "name", title: capital(data.sample), written: (name) => ({ [data.sample]: name }) },
    number("distance", "Distance", 90, fixed),
    number("weight", "Weight", 80, fixed),
    { field: "reason", title: "Reason" },
  ];
  new Table($("#sample-table")).show(`${data.sample}s`, columns, records(data.samples));
}
if ($("#aside-table")) {
  const columns = [COLUMNS.nodes[0], { field: "status", title: "Reason" }];
  new Table($("#aside-table")).show("set aside", columns, nodes.filter((node) => node.status));
}
navigate();
