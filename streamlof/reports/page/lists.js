// The open list: its filters, order, pages and CSV.

const PAGE_LENGTH = 25;

const lists = {
  kind: KINDS.incidents,
  stream: null, // the key that the list is limited to
  chosen: null,
  page: 0,
  onChoose() {},

  open(kind) {
    this.kind = kind;
    for (const { tab } of Object.values(KINDS).filter((it) => it.tab)) {
      tab.setAttribute("aria-selected", tab === kind.tab);
      tab.tabIndex = tab === kind.tab ? 0 : -1;
    }
    $("panel").setAttribute("aria-label", kind.title);
    const sorts = Object.keys(kind.sorts).filter((name) => name !== "Key" || data.keyNames.length);
    $("sort").replaceChildren(...sorts.map((name) => new Option(name)));
    $("cause").disabled = kind !== KINDS.incidents && kind !== KINDS.keys;
    $("field").disabled = kind === KINDS.faults;
    this.refresh();
  },

  refresh() {
    const { kind, stream } = this;
    const [cause, field] = ["cause", "field"].map((id) => ($(id).disabled ? "" : $(id).value));
    const [from, to] = ["from", "to"].map((id) => ($(id).value ? axis.read($(id).value) : NaN));
    const passes = (it) =>
      !(it.end < from || it.start > to) &&
      (!cause || it.cause === cause) &&
      (!field || it.fields.includes(field));
    const isFiltered = Boolean(cause || field || $("from").value || $("to").value);
    const ofKey = (it) =>
      !stream || it.stream === stream || (it.row !== undefined && streamAt(it.row, stream.column) === stream);
    this.shown =
      kind.sift?.(kind.all, passes, isFiltered) ?? kind.all.filter((it) => passes(it) && ofKey(it));
    this.shown.sort(kind.sorts[$("sort").value]);
    const share = this.shown.length < kind.all.length ? `${count(this.shown.length)} of ` : "";
    const limit = stream && !kind.sift ? [", ", theirs(stream.name)] : [];
    $("count").replaceChildren(share + counted(kind.all.length, kind.noun), ...limit);
    $("clear").hidden = !isFiltered && !limit.length;
    $("download").disabled = !this.shown.length;
    this.turnTo(0);
  },

  turnTo(page) {
    const first = (this.page = page) * PAGE_LENGTH;
    const items = this.shown.slice(first, first + PAGE_LENGTH);
    $("list").replaceChildren(...items.map((item) => element("li", "", this.entry(item))));
    if (!items.length)
      $("list").append(
        element("li", "empty", `No ${this.kind.noun}s${this.kind.all.length ? " match" : ""}.`),
      );
    $("list").scrollTop = 0;
    $("pager").hidden = this.shown.length <= PAGE_LENGTH;
    $("page").textContent =
      `${count(first + 1)} to ${count(first + items.length)} of ${count(this.shown.length)}`;
    $("earlier-page").ariaDisabled = !page;
    $("later-page").ariaDisabled = first + PAGE_LENGTH >= this.shown.length;
    this.mark(this.chosen);
  },

  entry(item) {
    const [badge, title, facts, last] = this.kind.entry(item);
    const lines = [
      element("span", "title", theirs(title)),
      element("span", "", ...dotted(facts)),
      last && element("span", "", theirs(last)),
    ];
    const kind = this.kind;
    return Object.assign(
      button("entry", () => this.onChoose(kind, item), badge, element("span", "lines", ...lines)),
      { item },
    );
  },

  /** Show which item is the chosen one. A key's item is its stream. */
  mark(chosen) {
    this.chosen = chosen;
    for (const entry of $("list").querySelectorAll(".entry"))
      entry.ariaCurrent = (this.kind.sift ? entry.item.stream : entry.item) === chosen;
  },

  download() {
    const file = new Blob([csv([this.kind.headings(), ...this.shown.map(this.kind.cells)])], {
      type: "text/csv",
    });
    const link = Object.assign(element("a"), {
      href: URL.createObjectURL(file),
      download: `${this.kind.title.toLowerCase()}.csv`,
    });
    link.click();
  },

  start() {
    const tablist = document.querySelector("[role=tablist]");
    for (const kind of Object.values(KINDS)) {
      kind.all = kind.items();
      if (!kind.all.length && kind !== KINDS.incidents) continue;
      kind.tab = button(
        "",
        () => this.open(kind),
        kind.title,
        " ",
        element("span", "faint", count(kind.all.length)),
      );
      tablist.append(Object.assign(kind.tab, { role: "tab" }));
    }
    const offer = (id, names) =>
      $(id).replaceChildren(
        new Option("Any", ""),
        ...[...new Set(names)].sort(collator.compare).map((name) => new Option(shortened(name, 60), name)),
      );
    offer(
      "cause",
      data.incidents.map(({ cause }) => cause),
    );
    offer(
      "field",
      [...data.incidents, ...KINDS.alerts.all].flatMap(({ fields }) => fields),
    );
    for (const id of ["from", "to"])
      Object.assign(
        $(id),
        axis.timed ? { type: "datetime-local", step: 1 } : { type: "number", placeholder: axis.unit },
      );

    $("filters").oninput = () => this.refresh();
    $("filters").onsubmit = (event) => event.preventDefault();
    $("download").onclick = () => this.download();
    for (const [id, way] of [
      ["earlier-page", -1],
      ["later-page", 1],
    ]) {
      $(id).onclick = () => $(id).ariaDisabled === "true" || this.turnTo(this.page + way);
    }
    arrowKeys(tablist, "button", "ArrowLeft", "ArrowRight", (tab) => tab.click());
    arrowKeys($("list"), ".entry", "ArrowUp", "ArrowDown");
    this.open([KINDS.incidents, KINDS.faults, KINDS.alerts].find(({ all }) => all.length) ?? KINDS.incidents);
  },

  limitTo(range) {
    const [from, to] = [Math.floor(range[0]), Math.ceil(range[1])].map(axis.plain);
    [$("from").value, $("to").value] = [from, to];
    this.refresh();
  },
};

function arrowKeys(parent, selector, back, on, then) {
  parent.onkeydown = (event) => {
    if (event.key !== back && event.key !== on) return;
    event.preventDefault();
    const items = [...parent.querySelectorAll(selector)];
    const next = items[items.indexOf(event.target) + (event.key === on ? 1 : -1)];
    next?.focus();
    if (next) then?.(next);
  };
}
