// What the charts show, and the ways to move about in them: pointer, buttons and keys.

const FIELDS_CHARTED = 6;
const ALERT_REACH = 14; // pixels; an alert this near the pointer wins over a nearer ordinary row

const charts = {
  view: null,
  figure: null,
  pointed: undefined,
  onRow() {},
  onSpan() {},

  /** Change some of the view: its stream, range, fields, span or row. */
  show(changes) {
    this.view = { ...this.view, ...changes };
    if (changes.range) this.view.range = this.bounded(changes.range);
    this.point(undefined);
    return this.draw();
  },

  /** The whole of a stream, and any silence that runs on after it. */
  everything(stream) {
    const ends = (stream.column ? stream.incidents : data.incidents).map(({ end }) => end);
    const [from, last] = stream.extent;
    const to = ends.reduce((a, b) => Math.max(a, b), last);
    const margin = 0.01 * (to - from) || 1;
    return [from - margin, to + margin];
  },

  /** A span with as much again on either side, and at least some dozens of rows. */
  around({ start, end }, stream) {
    const rows = stream.within([start, end], 40);
    const [from, to] = this.everything(stream);
    const reach = [start - (end - start), data.x[rows[0]], end + (end - start), data.x[rows.at(-1)]].filter(
      Number.isFinite,
    );
    const margin = 0.02 * (Math.max(...reach) - Math.min(...reach)) || 1;
    return [
      Math.max(Math.min(...reach) - margin, Math.min(from, start)),
      Math.min(Math.max(...reach) + margin, to),
    ];
  },

  bounded([from, to]) {
    const [least, most] = this.everything(data.whole);
    const length = Math.min(Math.max(to - from, axis.timed ? 0.002 : 4), most - least);
    const start = Math.max(least, Math.min((from + to - length) / 2, most - length));
    return [start, start + length];
  },

  /** The fields with these names first, and then the most blamed until there are enough. */
  fieldsFor(names, least = FIELDS_CHARTED) {
    const named = [...new Set(names)].map(fieldNamed).filter(Boolean).slice(0, 8);
    const rest = data.fields.filter((field) => field.feature && !named.includes(field));
    return [...named, ...rest.slice(0, Math.max(0, least - named.length))];
  },

  async draw() {
    const { stream, range: shown, fields } = this.view;
    const figure = (this.figure = new Figure(this.view, $("stage").clientWidth));
    $("stage").style.height = `${figure.height}px`;
    $("captions").replaceChildren(...figure.panels.map((panel) => this.caption(panel)));
    const ends = figure.rows.length
      ? [data.x[figure.rows[0]], data.x[figure.rows.at(-1)]]
      : shown.map(Math.round);
    $("span").replaceChildren(`${axis.between(...ends)} ${axis.timed ? axis.zone : ""}`);
    $("thinned").hidden = !figure.thinned.length;
    $("thinned").textContent = this.thinnedNote(stream);
    $("field-choice").firstChild.textContent =
      `Fields charted: ${fields.length} of ${count(data.fields.length)}`;
    data.fields.forEach((field) => field.box && (field.box.checked = fields.includes(field)));
    const config = {
      displayModeBar: false,
      doubleClick: false,
      showTips: false,
      showAxisRangeEntryBoxes: false,
    };
    await Plotly.react($("plot"), figure.traces, figure.layout, config);
  },

  thinnedNote({ rows, size, column }) {
    const kept = size
      ? ` It holds ${count(rows.length)} of ${column ? "this key’s" : "the"} ${count(size)} rows.`
      : "";
    return `Where the lane “Thinned” is filled, the report leaves out ordinary rows and keeps the extremes.${kept}`;
  },

  caption({ field, name, usual, top }) {
    const note = [field?.role === "cyclic" && "within its period", usual && `95% within ${range(usual)}`]
      .filter(Boolean)
      .join(", ");
    const caption = element(
      "div",
      "",
      element("bdi", "strong", name ?? field.name),
      element("span", "faint", note),
    );
    Object.assign(caption.style, { top: `${top - 20}px`, left: `${this.figure.left}px` });
    return caption;
  },

  zoom(factor) {
    const [from, to] = this.view.range;
    const row = [this.pointed, this.view.row].find((it) => this.figure.isInView(it));
    const centre = factor < 1 && row !== undefined ? data.x[row] : (from + to) / 2;
    this.show({ range: [centre - (factor * (to - from)) / 2, centre + (factor * (to - from)) / 2] });
    if (document.activeElement === $("stage")) this.point(row);
  },

  pan(share) {
    const [from, to] = this.view.range;
    this.show({ range: this.view.range.map((x) => x + share * (to - from)) });
  },

  reset() {
    this.show({ range: this.everything(this.view.stream) });
  },

  /** What the pointer is on: a span in a lane, or else a row. */
  under(event) {
    const { figure } = this;
    const box = $("stage").getBoundingClientRect();
    const [across, down] = [event.clientX - box.left - figure.left, event.clientY - box.top];
    if (across < -4 || down > figure.bottom) return {};
    const lane = figure.lanes[Math.floor(down / LANE)];
    const isNear = ({ start, end }) =>
      figure.pixelAt(start) - 5 <= across && across <= figure.pixelAt(figure.isCrowded ? start : end) + 5;
    if (lane?.spans) return { span: lane.spans.find(isNear), across, down };
    const panel = figure.panels.find(({ top, height }) => down <= top + height);
    const distance = (row) => {
      const sideways = figure.pixelAt(data.x[row]) - across;
      const up = panel.top + (1 - panel.share(row)) * panel.height - down;
      return Math.hypot(sideways, Number.isNaN(up) ? panel.height : up);
    };
    const nearest = (rows) =>
      rows.reduce((best, row) => (distance(row) < distance(best) ? row : best), rows[0]);
    const near = (pixels, beyond) => {
      const x = this.view.range[0] + across * figure.perPixel;
      return this.view.stream
        .within([x - pixels * figure.perPixel, x + pixels * figure.perPixel], beyond)
        .filter(figure.isInView);
    };
    const alert = nearest(near(ALERT_REACH).filter((row) => data.state[row] === ALERT));
    const row = nearest(near(3, 1));
    const isOnRow = figure.rows.length <= FEW_POINTS && distance(row) < distance(alert);
    return { row: distance(alert) <= ALERT_REACH && !isOnRow ? alert : row, down };
  },

  point(row, down = 0) {
    this.pointed = row;
    $("cursor").hidden = $("tip").hidden = row === undefined;
    if (row === undefined) return;
    const across = this.figure.pixelAt(data.x[row]);
    Object.assign($("cursor").style, {
      left: `${this.figure.left + across}px`,
      height: `${this.figure.bottom}px`,
    });
    this.tip(tipFor(row, this.view.fields), across, down);
  },

  tip(content, across, down) {
    const [tip, stage] = [$("tip"), $("stage")];
    tip.replaceChildren(...content);
    Object.assign(tip, { hidden: false }).style.left = 0;
    const at = this.figure.left + across;
    const left =
      at + 16 + tip.offsetWidth <= stage.clientWidth ? at + 16 : Math.max(0, at - 16 - tip.offsetWidth);
    const top =
      down + 16 + tip.offsetHeight <= stage.clientHeight
        ? down + 16
        : Math.max(0, down - 16 - tip.offsetHeight);
    Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
  },

  hover(event) {
    const { row, span, across, down } =
      event.buttons && event.pointerType === "mouse" ? {} : this.under(event);
    this.point(row, down);
    if (!span) return;
    const what =
      span.summary ?? (span.incident === null ? "A labelled fault that was missed" : "A labelled fault");
    this.tip(
      [
        element("p", "strong", theirs(what)),
        element("p", "", ...dotted([span.stream.name, axis.between(span.start, span.end)])),
      ],
      across,
      down,
    );
  },

  /** Move the cursor to the next row that way, or to the next alert, and keep it in view. */
  step(way, alertsOnly) {
    const {
      stream,
      range: [from, to],
    } = this.view;
    const start = this.pointed ?? (this.figure.rows.includes(this.view.row) ? this.view.row : undefined);
    let at =
      start === undefined ? stream.indexAt(way > 0 ? from : to) - (way > 0) : stream.rows.indexOf(start);
    do at += way;
    while (alertsOnly && at in stream.rows && data.state[stream.rows[at]] !== ALERT);
    const row = stream.rows[at] ?? start;
    if (row !== undefined && !this.figure.isInView(row))
      this.pan((data.x[row] - (from + to) / 2) / (to - from));
    this.point(row);
  },

  press(event) {
    const actions = {
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      a: () => this.step(1, true),
      A: () => this.step(-1, true),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.reset(),
      Escape: () => this.point(undefined),
      Enter: () => this.pointed !== undefined && this.onRow(this.pointed),
    };
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  },

  offerFields() {
    const offer = (field) => {
      const onchange = () =>
        this.show({
          fields: field.box.checked
            ? [...this.view.fields, field]
            : this.view.fields.filter((it) => it !== field),
        });
      field.box = Object.assign(element("input"), { type: "checkbox", onchange });
      return element("label", "", field.box, theirs(field.name));
    };
    $("field-choice").lastChild.replaceChildren(...data.fields.map(offer));
  },

  async start(view) {
    this.offerFields();
    await this.show(view);
    const stage = $("stage");
    $("plot").on("plotly_relayout", () => this.show({ range: $("plot").layout.xaxis.range.map(axis.read) }));
    stage.onpointermove = (event) => this.hover(event);
    stage.onpointerleave = (event) => event.pointerType === "mouse" && this.point(undefined);
    stage.onblur = () => this.point(undefined);
    stage.onkeydown = (event) => this.press(event);
    stage.onclick = (event) => {
      const { row, span, down } = this.under(event);
      if (event.detail > 1) return this.reset();
      if (span) return this.onSpan(span);
      if (row !== undefined) this.onRow(row);
      this.point(row, down);
    };
    $("zoom-in").onclick = () => this.zoom(0.4);
    $("zoom-out").onclick = () => this.zoom(2.5);
    $("pan-left").onclick = () => this.pan(-0.5);
    $("pan-right").onclick = () => this.pan(0.5);
    $("reset").onclick = () => this.reset();
    new ResizeObserver(
      () => stage.clientWidth && stage.clientWidth !== $("plot").layout.width && this.draw(),
    ).observe(stage);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  },
};
