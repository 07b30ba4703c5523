// Finding a node by its name or symbol, however it is capitalised or mistyped.

const MOST_MATCHES = 8;
const MOST_TYPOS = 2;

/** Insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`. */
function typos(a, b) {
  let [before, last] = [[], [...Array(b.length + 1).keys()]];
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? before[j - 2] + 1 : Infinity;
      row[j] = Math.min(last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] !== b[j - 1]), swap);
    }
    [before, last] = [last, row];
  }
  return last[b.length];
}

/** The nodes of `exact`ly that name, and `matches` that hold the text or are a typo or two away. */
function search(nodes, text) {
  const wanted = text.toLowerCase();
  const ranked = (distance, most) =>
    nodes
      .map((node) => [Math.min(...node.spellings.map(distance)), node])
      .filter(([far]) => far <= most)
      .sort(([a, one], [b, other]) => a - b || other.edges.length - one.edges.length)
      .slice(0, MOST_MATCHES)
      .map(([, node]) => node);
  const extra = (name) => name.length - wanted.length + name.indexOf(wanted);
  const holding = ranked((name) => (name.includes(wanted) ? extra(name) : Infinity), Number.MAX_VALUE);
  const spelled = nodes.filter((node) => node.name === text);
  const exact = spelled.length ? spelled : holding.filter((node) => node.spellings.includes(wanted));
  if (holding.length) return { exact, matches: holding };
  const isClose = (name) => Math.abs(name.length - wanted.length) <= MOST_TYPOS;
  return { exact, matches: ranked((name) => (isClose(name) ? typos(name, wanted) : Infinity), MOST_TYPOS) };
}
