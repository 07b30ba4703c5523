// Tables on Tabulator, and their rows as text. Names reach the page only as text nodes.

const amount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function save(blob, name) {
  element("a", { href: URL.createObjectURL(blob), download: name.replace(/[^\w.-]+/g, "_") }).click();
}

/** Lines for a spreadsheet. What it would run, whichever way it splits them, gets an apostrophe. */
function delimited(lines, delimiter) {
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    const text = value.replace(/^(?=[\t\r])|(^|[;\t\r\n])(?=[\s"]*[-=+@])/g, "$1'");
    return /["\t\r\n]/.test(text) || text.includes(delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  return lines.map((line) => line.map(cell).join(delimiter) + "\n").join("");
}

/**
 * A paged table that can be sorted, copied and downloaded.
 *
 * A column is Tabulator's, with `show` to turn a value into text or an element, and optionally
 * `written` for its {heading: value} in a file. One with no width takes up the slack, and wraps.
 */
class Table {
  constructor(holder) {
    const button = (name, onclick) => element("button", { name, onclick }, name);
    const copy = (text) => navigator.clipboard.writeText(text).then(() => this.flash("Copied"));
    const csv = () => new Blob(["\ufeff", this.text(this.rows, ",")], { type: "text/csv" });
    const names = () => delimited(this.rows.map((row) => [row.symbol || row.name]), "\t");
    this.status = element("span", { role: "status", className: "note" });
    this.copyNames = button("Copy names", () => copy(names()));
    const copiers = [this.copyNames, button("Copy rows", () => copy(this.text(this.rows, "\t")))];
    const download = button("Download CSV", () => save(csv(), `${this.name}.csv`));
    const tools = [this.status, ...(navigator.clipboard ? copiers : []), download];
    const grid = element("div");
    holder.append(element("div", { className: "grid" }, grid), element("div", { className: "tools" }, ...tools));

    this.grid = new Tabulator(grid, {
      height: "100%",
      layout: "fitColumns",
      renderVertical: "basic",
      pagination: true,
      paginationSize: 100,
      paginationButtonCount: 3,
      paginationCounter: (size, first, page, all) =>
        all > size ? `${first}–${Math.min(first + size - 1, all)} of ${all.toLocaleString("en")}` : "",
      placeholder: "None",
      columnDefaults: { resizable: false, titleFormatter: "plaintext", headerWordWrap: true },
      rowFormatter: (row) => row.getElement().classList.toggle("weak", !!row.getData().weak),
    });
    this.built = new Promise((resolve) => this.grid.on("tableBuilt", resolve));
    document.addEventListener("copy", (event) => this.copySelection(event));
  }

  /** Every row of every page, in the order shown. */
  get rows() {
    return this.grid.getData("active");
  }

  async show(name, columns, rows) {
    await this.built;
    if (columns !== this.columns) {
      this.grid.clearSort();
      this.grid.clearData();
      this.grid.setColumns(columns.map(Table.definition));
    }
    Object.assign(this, { name, columns });
    this.copyNames.hidden = columns[0].field !== "name";
    await this.grid.setData(rows);
    this.grid.redraw(true); // The rows may have brought a scroll bar, and the pager.
  }

  static definition({ show = String, written, ...column }) {
    const formatter = (cell) =>
      element("span", {}, cell.getValue() == null ? "" : show(cell.getValue(), cell.getData()));
    const kind = column.width
      ? { hozAlign: "right", sorter: "number", headerSortStartingDir: "desc" }
      : { cssClass: "wraps", sorter: "alphanum", variableHeight: true, minWidth: 90 };
    return { headerHozAlign: kind.hozAlign, sorterParams: { alignEmptyValues: "bottom" }, formatter, ...kind, ...column };
  }

  text(rows, delimiter) {
    const cells = (row) =>
      this.columns.flatMap(({ field, written }) => Object.entries(written?.(row[field], row) ?? { [field]: row[field] }));
    const header = rows.length ? cells(rows[0]).map(([heading]) => heading) : this.columns.map(({ field }) => field);
    return delimited([header, ...rows.map((row) => cells(row).map(([, value]) => value))], delimiter);
  }

  /** A selection across cells is copied as whole rows, where the browser would give a line a cell. */
  copySelection(event) {
    const isSelected = (part) => getSelection().containsNode(part.getElement(), true);
    const rows = this.grid.getRows("display").filter(isSelected);
    if (!this.grid.element.contains(getSelection().anchorNode)) return;
    if (rows.flatMap((row) => row.getCells()).filter(isSelected).length < 2) return;
    event.clipboardData.setData("text/plain", this.text(rows.map((row) => row.getData()), "\t"));
    event.preventDefault();
  }

  flash(message) {
    this.status.textContent = message;
    setTimeout(() => (this.status.textContent = ""), 2000);
  }
}
