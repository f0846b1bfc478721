// The report's data (see packing.py), its axis, and its streams. A row is a position in the columns.

const [ORDINARY, ALERT, UNJUDGED, BAD] = [0, 1, 2, 3];
const data = {};

async function unpack() {
  const text = $("data").textContent;
  const packed = Uint8Array.fromBase64?.(text) ?? bytesOf(atob(text));
  const inflated = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  let at = 4 + new DataView(bytes.buffer).getUint32(0, true);
  Object.assign(data, JSON.parse(new TextDecoder().decode(bytes.subarray(4, at))), { texts: {} });
  for (const [name, texts] of data.columns) {
    const column = new Uint8Array(8 * data.kept);
    for (let byte = 0; byte < 8; byte++) {
      for (let to = byte; to < column.length; to += 8) column[to] = bytes[at++];
    }
    data[name] = new Float64Array(column.buffer);
    data.texts[name] = texts;
  }
  if (data.kept) prepare();
}

function bytesOf(text) {
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

function prepare() {
  const earliest = data[data.axis].find((x) => !Number.isNaN(x));
  data.x = data[data.axis].map((x) => (Number.isNaN(x) ? earliest : x));
  data.turn0 = data.row;
  data.fields.forEach((field, number) => {
    Object.assign(field, { values: data[`field${number}`], texts: data.texts[`field${number}`] });
  });
  data.whole = new Stream(0, "", Array.from(data.row.keys()), data.rows);
  data.streams = [new Map([["", data.whole]]), ...data.keyNames.map((_, number) => streamsOf(number + 1))];
  for (const total of data.fields.filter(({ role }) => role === "total")) addRate(total);
  data.alerts = data.whole.rows.filter((row) => data.state[row] === ALERT);
  for (const row of data.alerts)
    data.streams.forEach((_, column) => column && streamAt(row, column).alerts.push(row));
  for (const kind of ["incidents", "faults"]) {
    data[kind]?.forEach((span, rank) => {
      const streams = data.streams[span.column];
      if (!streams.has(span.key)) streams.set(span.key, new Stream(span.column, span.key, [], null));
      Object.assign(span, { rank, stream: streams.get(span.key) });
      span.start ??= earliest;
      span.end ??= span.start;
      span.stream[kind].push(span);
    });
  }
}

/** A running total is judged by its rate, so that is what is blamed and charted. */
function addRate(total) {
  const name = `${total.name}, rise per ${axis.timed ? "second" : "row"}`;
  const values = new Float64Array(data.kept).fill(NaN);
  for (const { rows, turns } of data.streams[data.streams.length > 1 ? 1 : 0].values()) {
    const read = rows.filter((row) => !Number.isNaN(total.values[row]));
    const step = (column, at) => column[read[at]] - column[read[at - 1]];
    for (let at = 1; at < read.length; at++) {
      const rate = step(total.values, at) / step(axis.timed ? data.x : turns, at);
      const hasRestarted = total.values[read[at]] < total.values[read[at - 1]] / 2;
      if (Number.isFinite(rate) && !hasRestarted) values[read[at]] = Number(rate.toPrecision(10));
    }
  }
  data.fields.splice(data.fields.indexOf(total), 0, {
    name,
    role: "rate",
    numeric: true,
    feature: true,
    values,
  });
  Object.assign(total, { feature: false, rateName: name });
  for (const incident of data.incidents) {
    if (incident.fields[0] === total.name) incident.usual = null; // the monitor's may be in other units
    incident.fields = incident.fields.map((it) => (it === total.name ? name : it));
  }
}

function streamsOf(column) {
  const rows = data.texts[`key${column}`].map(() => []);
  data[`key${column}`].forEach((code, row) => rows[code]?.push(row));
  const stream = (key, code) => [key, new Stream(column, key, rows[code], data.keyRows[column - 1][code])];
  return new Map(data.texts[`key${column}`].map(stream));
}

const textAt = (name, row) => data.texts[name][data[name][row]];
const valueAt = (field, row) => (field.texts ? field.texts[field.values[row]] : field.values[row]);
const ownFields = () => data.fields.filter(({ role }) => role !== "gap" && role !== "rate");
const fieldNamed = (name) => data.fields.find((field) => field.name === name);
const streamAt = (row, column = 1) => data.streams[column]?.get(textAt(`key${column}`, row)) ?? data.whole;
const excessAt = (row) => data.score[row] / Math.abs(data.threshold[row]);

const parsedReasons = [];
function reasonsAt(row) {
  if (data.state[row] !== ALERT) return [];
  const named = ([name, share, observed, expected, sentence]) => {
    const rate = fieldNamed(fieldNamed(name)?.rateName);
    return rate
      ? { name: rate.name, share, observed: rate.values[row] }
      : { name, share, observed, expected, sentence };
  };
  return (parsedReasons[row] ??= JSON.parse(textAt("note", row)).map(named));
}

/** The first index below `length` for which `reached` holds, as it does for all after it. */
function bisect(length, reached) {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Where the input's row of this number is in the columns, if it was kept. */
function keptRow(number) {
  const row = bisect(data.kept, (at) => data.row[at] >= number);
  return data.row[row] === number ? row : undefined;
}

const sorted = (values) => new Float64Array(values.filter((value) => !Number.isNaN(value))).sort();
const quantile = (values, share) => values[Math.round(share * (values.length - 1))];

/** Places on the axis: seconds by the input's own clock, or else line numbers. */
const axis = {
  get timed() {
    return data.axis === "time";
  },
  get unit() {
    return data.axis === "row" ? "row" : data.unit;
  },
  get zone() {
    return (data.zone ?? "").replace(/^[-+]/, "UTC$&");
  },
  plain: (x) => (axis.timed ? clock(x) : x),
  read: (value) => (axis.timed ? Date.parse(readableTime(value)) / 1000 : Number(value)),
  show: (x) => (axis.timed ? clock(x) : `${axis.unit} ${count(Math.round(x))}`),
  between(start, end) {
    if (start === end) return axis.show(start);
    if (!axis.timed) return `${axis.unit}s ${count(Math.round(start))} to ${count(Math.round(end))}`;
    const [from, to] = [clock(start), clock(end)];
    return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
  },
  length: (span) => (axis.timed && span.length > 0 ? duration(span.length) : counted(span.rows, "row")),
};

function readableTime(text) {
  const [day, time = "00"] = text.split(/[ T]/);
  return `${day}T${time.padEnd(5, ":00")}Z`;
}

/** The rows of one key, or of the whole input, in the order of the axis. */
class Stream {
  incidents = [];
  faults = [];
  alerts = [];
  #usual = new Map();
  #pause;
  #calm;

  constructor(column, key, rows, size) {
    Object.assign(this, { column, key, size, turns: data[`turn${column}`], gaps: data[`gap${column}`] });
    this.rows = rows.sort((a, b) => data.x[a] - data.x[b]);
  }

  get name() {
    return this.column ? `${data.keyNames[this.column - 1]} ${this.key}` : "";
  }

  /** Whether it holds the rows of many keys, which no one line should join. */
  get mixed() {
    return !this.column && data.streams[1]?.size > 1;
  }

  /** From the first row to the last. A bad row's time may be the bad thing in it. */
  get extent() {
    const good = (row) => data.state[row] !== BAD;
    const ends = [this.rows.find(good) ?? this.rows[0], this.rows.findLast(good) ?? this.rows.at(-1)];
    return ends[0] === undefined ? data.whole.extent : ends.map((row) => data.x[row]);
  }

  indexAt(x) {
    return bisect(this.rows.length, (at) => data.x[this.rows[at]] >= x);
  }

  /** The rows in a range, and `beyond` more on either side. */
  within([from, to], beyond = 0) {
    const end = bisect(this.rows.length, (at) => data.x[this.rows[at]] > to);
    return this.rows.slice(Math.max(this.indexAt(from) - beyond, 0), end + beyond);
  }

  /** Rows that stand for all of its rows, which the extremes of a thinned stream do not. */
  get sample() {
    const sampled = this.rows.length === this.size ? [] : this.rows.filter((row) => data.sampled[row]);
    return sampled.length < 30 ? this.rows : sampled;
  }

  /** The longest gap that is no pause: a few steps if the rows are regular, and many more if they are not. */
  get pause() {
    if (this.#pause === undefined) {
      const gaps = sorted(this.sample.map((row) => Math.abs(this.gaps[row]) || NaN));
      const [middle, long] = [quantile(gaps, 0.5), quantile(gaps, 0.8)];
      this.#pause = axis.timed && gaps.length ? 2.5 * middle + 15 * (long - middle) : Infinity;
    }
    return this.#pause;
  }

  /** The sample's rows that are in no incident and no labelled fault. */
  get calm() {
    if (!this.#calm) {
      const inIncident = new Uint8Array(data.kept);
      for (const { stream, start, end } of this.column ? this.incidents : data.incidents) {
        for (const row of stream.within([start, end])) inIncident[row] = 1;
      }
      this.#calm = this.sample.filter((row) => !inIncident[row] && data.label[row] !== 1);
    }
    return this.#calm;
  }

  /** The middle 95% of a field's calm readings, if there are enough of them. */
  usual(field) {
    if (field.rateName) return null;
    if (!this.#usual.has(field)) {
      const values = sorted(this.calm.map((row) => field.values[row]));
      this.#usual.set(field, values.length < 10 ? null : [quantile(values, 0.025), quantile(values, 0.975)]);
    }
    return this.#usual.get(field);
  }
}
