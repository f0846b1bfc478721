// The charts as one Plotly figure: lanes of spans on top, then a panel for each field, all on one axis.

const LANE = 22,
  CAPTION = 26,
  BOTTOM = 44,
  RIGHT = 8;
const FEW_ALERTS = 60; // from here down, an alert is marked on every chart
const FEW_POINTS = 150; // from here down, each reading has a marker

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const grade = (severity) => (severity >= 60 ? "high" : severity >= 35 ? "medium" : "low");

class Figure {
  traces = [];
  panels = []; // where each chart is, in pixels, and how to place a row in it
  lanes = [];

  /** `view` has the stream, the range on the axis, the fields, and any chosen span and row. */
  constructor(view, width) {
    this.view = view;
    this.left = width < 520 ? 62 : 84;
    this.width = width - this.left - RIGHT;
    this.perPixel = (view.range[1] - view.range[0]) / this.width;
    this.rows = view.stream.within(view.range);
    this.reach = view.stream.within(view.range, 1); // so that lines run off the edges
    this.alerts = this.rows.filter((row) => data.state[row] === ALERT);
    this.incidents = this.visible("incidents");
    this.isCrowded = view.stream.mixed && this.incidents.length > 40;
    this.thinned = thinnedRanges(view.stream, this.reach);
    this.yAxes = [];

    this.addLanes();
    const height = view.fields.length > 3 ? 84 : view.fields.length > 1 ? 116 : 260;
    for (const field of view.fields) this.addField(trackOf(field, this.rows, view.row), height);
    this.addScore(Math.min(height, 116));
    this.height = this.bottom + BOTTOM;
  }

  pixelAt = (x) => (x - this.view.range[0]) / this.perPixel;
  pixelOf = (row) => Math.floor(this.pixelAt(data.x[row]));

  visible(kind) {
    const { stream, range } = this.view;
    const spans = stream.column ? [...stream[kind], ...data.whole[kind]] : (data[kind] ?? []);
    return spans.filter(({ start, end }) => start <= range[1] && end >= range[0]);
  }

  addAxis(top, height, settings) {
    this.bottom = top + height;
    this.yAxes.push({ top, height, settings });
  }

  draw(x, y, style) {
    const yaxis = this.yAxes.length > 1 ? `y${this.yAxes.length}` : "y";
    if (x.length)
      this.traces.push({
        x: x.map((it) => (it === null ? it : axis.plain(it))),
        y,
        yaxis,
        hoverinfo: "skip",
        ...style,
      });
  }

  /** Each is at least three pixels wide, so that a single row shows. */
  boxes(ranges, [low, high], fillcolor, name) {
    const [from, to] = this.view.range;
    const x = merged(ranges, 3 * this.perPixel).flatMap(([start, end]) => {
      const more = Math.max(0, 3 * this.perPixel - (end - start)) / 2;
      [start, end] = [Math.max(start - more, from), Math.min(end + more, to)];
      return [start, start, end, end, null];
    });
    this.draw(
      x,
      x.map((_, at) => [low, high, high, low, null][at % 5]),
      { mode: "none", fill: "toself", fillcolor, name },
    );
  }

  markers(rows, y, marker, name) {
    this.draw(
      rows.map((row) => data.x[row]),
      rows.map(y),
      { mode: "markers", marker, name, cliponaxis: false },
    );
  }

  line(y, line, name, parts = pieces(this.reach, y, this.pixelOf, this.view.stream)) {
    const joined = (value) => parts.flatMap((piece) => [...piece.map((row) => value(row, piece)), null]);
    const x = (row, piece) => data.x[this.view.stream.mixed ? piece[0] : row];
    this.draw(joined(x), joined(y), { mode: "lines", line: { ...line, simplify: false }, name });
    return parts;
  }

  addLanes() {
    // The spans of many keys would run together, so then only their starts are marked.
    const ranges = (spans) => spans.map(({ start, end }) => [start, this.isCrowded ? start : end]);
    const rowsIn = (state) =>
      this.rows.filter((row) => data.state[row] === state).map((row) => [data.x[row], data.x[row]]);
    const faults = this.visible("faults");
    const bySeverity = (name) => [ranges(this.incidents.filter((it) => grade(it.severity) === name)), name];
    const found = (is) => ranges(faults.filter((fault) => (fault.incident !== null) === is));
    this.lanes = [
      { name: "Incidents", spans: this.incidents, parts: ["low", "medium", "high"].map(bySeverity) },
      data.faults && {
        name: "Labelled",
        spans: faults,
        parts: [
          [found(true), "fault"],
          [found(false), "missed"],
        ],
      },
      data.state.includes(BAD) && { name: "Bad rows", parts: [[rowsIn(BAD), "faint"]] },
      data.kept < data.rows && { name: "Thinned", parts: [[this.thinned, "thinned"]] },
    ].filter(Boolean);
    const range = [this.lanes.length, 0];
    const ticks = {
      tickvals: this.lanes.map((_, at) => at + 0.5),
      ticktext: this.lanes.map(({ name }) => name),
    };
    this.addAxis(0, LANE * this.lanes.length, { range, showgrid: false, ...ticks });
    this.lanes.forEach(({ parts }, at) => {
      for (const [spans, name] of [[[this.view.range], "lane"], ...parts]) {
        this.boxes(spans, [at + ({ low: 0.55, medium: 0.35 }[name] ?? 0.12), at + 0.88], colour(name), name);
      }
    });
  }

  /** Starts a panel that spans `low` to `high`, and shades the incidents in it. */
  addPanel(track, height, [low, high], isLog, settings) {
    const warp = isLog ? Math.log10 : (value) => value;
    [low, high] = low <= high ? [warp(low), warp(high)] : [0, 1];
    const margin = track.names ? 0.6 : 0.08 * (high - low || Math.abs(high) || 1);
    const range = [low - margin, high + margin];
    const share = (row) => (warp(track.y(row)) - range[0]) / (range[1] - range[0]);
    const panel = { ...track, top: this.bottom + CAPTION, height, share };
    this.panels.push(panel);
    const decades = isLog && high - low > 1.5 ? { dtick: Math.ceil((high - low) / 4) } : {};
    this.addAxis(panel.top, height, {
      range,
      type: isLog ? "log" : "linear",
      nticks: 5,
      minorloglabels: "complete",
      ...decades,
      ...settings,
    });

    const { stream, span } = this.view;
    const concerns = (incident) =>
      incident === span || (!stream.mixed && (!track.field || incident.fields.includes(track.field.name)));
    const shaded = this.incidents.filter(concerns).map(({ start, end }) => [start, end]);
    const full = range.map((end) => (isLog ? 10 ** end : end));
    this.boxes(shaded, full, colour("shade"), "incident");
    if (span && !span.cause) this.boxes([[span.start, span.end]], full, colour("fault-shade"), "fault");
    return panel;
  }

  addReadings(panel, blamed) {
    const { y, share, height, names } = panel;
    const spots = (rows) => dots(rows, share, this.pixelOf, height);
    let dotted = this.rows;
    const { stream } = this.view;
    if (!names && (!stream.mixed || this.rows.length > 3 * MOST_DOTS)) {
      // Many keys at once are drawn as the range that they cover in each two pixels.
      const apart = stream.mixed && upright(this.rows, y, (row) => this.pixelOf(row) >> 1);
      const line = stream.mixed
        ? { color: colour("cloud"), width: 2 }
        : { color: colour("line"), width: this.rows.length > 5 * this.width ? 0.8 : 1.3 };
      const parts = this.line(y, line, "readings", apart || undefined);
      const alone = (piece) =>
        piece.every((row) => y(row) === y(piece[0]) && this.pixelOf(row) === this.pixelOf(piece[0]));
      if (this.rows.length > FEW_POINTS) dotted = parts.filter(alone).flat().filter(this.isInView);
    }
    this.markers(spots(dotted), y, { color: colour(stream.mixed ? "cloud" : "line"), size: 4.5 }, "points");
    for (const edge of panel.usual ?? []) {
      this.draw(this.view.range, [edge, edge], {
        mode: "lines",
        line: { color: colour("fault"), width: 1, dash: "dot" },
      });
    }
    const others = this.alerts.length > FEW_ALERTS ? [] : spots(this.alerts.filter((row) => !blamed(row)));
    this.markers(
      others,
      y,
      { color: colour("other"), size: 5.5, symbol: "circle-open", line: { width: 1.2 } },
      "others",
    );
    const edge = { color: colour("card"), width: 0.8 };
    this.markers(
      spots(this.alerts.filter(blamed)),
      y,
      { color: colour("alert"), size: 7, line: edge },
      "alerts",
    );
    const chosen = [this.view.row].filter((row) => this.rows.includes(row) && !Number.isNaN(y(row)));
    this.markers(
      chosen,
      y,
      { color: colour("ink"), size: 14, symbol: "circle-open", line: { width: 1.6 } },
      "chosen",
    );
  }

  isInView = (row) => data.x[row] >= this.view.range[0] && data.x[row] <= this.view.range[1];

  addField(track, height) {
    const { field, names } = track;
    const usual = names ? null : this.view.stream.usual(field);
    let [low, high] = extremes(this.rows.length > 1 ? this.rows : this.reach, track.y);
    if (usual) [low, high] = [Math.min(low, usual[0]), Math.max(high, usual[1])];
    const letters = Math.floor(this.left / 6.6);
    const ticks = names && {
      tickvals: [...names.keys()],
      ticktext: names.map((it) => forPlotly(shortened(it, letters))),
    };
    const isLog = low > 0 && high > 30 * low && (field.role === "log" || high > 10 * usual?.[1]);
    const panel = this.addPanel(
      { ...track, usual },
      Math.max(height, 15 * (names?.length ?? 0)),
      [low, high],
      isLog,
      ticks,
    );
    if (usual) this.boxes([this.view.range], usual, colour("usual"), "usual");
    this.addReadings(panel, (row) => isBlamed(field, row));
  }

  /** Keys have thresholds of their own, so together their scores are shown as multiples of those. */
  addScore(height) {
    const { mixed } = this.view.stream;
    const positive = (value) => (value > 0 ? value : NaN);
    const y = (row) => positive(mixed ? excessAt(row) : data.score[row]);
    const limit = (row) => (mixed ? 1 : data.threshold[row] < Infinity ? positive(data.threshold[row]) : NaN);
    const ends = [extremes(this.rows, y), extremes(this.rows, limit)];
    const [low, high] = [Math.min(ends[0][0], ends[1][0]), Math.max(ends[0][1], ends[1][1])];
    const name = mixed ? "Score, as a multiple of its threshold" : "Score";
    const panel = this.addPanel({ y, name }, height, [low, high], high > 20 * low);
    const line = { color: colour("threshold"), width: 1.5 };
    this.addReadings(panel, () => true);
    if (mixed) this.draw(this.view.range, [1, 1], { mode: "lines", line, name: "threshold" });
    else this.line(limit, line, "threshold");
  }

  get layout() {
    const tall = this.height - BOTTOM;
    const grid = { gridcolor: colour("rule"), zeroline: false, automargin: false, ticklabelstandoff: 4 };
    const layout = {
      width: this.left + this.width + RIGHT,
      height: this.height,
      margin: { l: this.left, r: RIGHT, t: 0, b: BOTTOM, pad: 0 },
      font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("faint") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      hovermode: false,
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger has to scroll the page
      xaxis: {
        ...grid,
        type: axis.timed ? "date" : "linear",
        range: this.view.range.map(axis.plain),
        anchor: `y${this.yAxes.length}`,
        nticks: Math.max(3, Math.floor(this.width / 90)),
        tickangle: 0,
        ...(axis.timed ? {} : { tickformat: ",d" }),
      },
    };
    this.yAxes.forEach(({ top, height, settings }, at) => {
      const domain = [1 - (top + height) / tall, 1 - top / tall];
      layout[at ? `yaxis${at + 1}` : "yaxis"] = {
        ...grid,
        domain,
        anchor: "x",
        fixedrange: true,
        exponentformat: "SI",
        ...settings,
      };
    });
    return layout;
  }
}
