// What the lists hold: incidents, keys, labelled faults and alerts.

const rising = (value) => (a, b) => value(a) - value(b);
const falling = (value) => (a, b) => value(b) - value(a);
const collator = new Intl.Collator("en", { numeric: true });
const alphabetical = (text) => (a, b) => collator.compare(text(a), text(b));
const IN_TIME = { Earliest: rising((it) => it.start), Latest: falling((it) => it.start) };
const LONGEST = { Longest: falling((it) => it.length) };

function severityBadge(severity) {
  const badge = element("span", `badge ${grade(severity)}`, String(Math.round(severity)));
  return Object.assign(badge, { title: "Severity, from 0 to 100" });
}

const period = (span) => axis.between(span.start, span.end) + (span.open ? ", still open" : "");
const keyCells = (stream) => [stream.column ? data.keyNames[stream.column - 1] : "", stream.key];
const spanHeadings = () => [
  "start",
  "end",
  axis.timed ? "duration_seconds" : "duration_rows",
  ...(data.zone ? ["timezone"] : []),
  "key_field",
  "key",
  "rows",
  "alerts",
];

function spanCells(span) {
  return [
    axis.plain(span.start),
    span.open ? null : axis.plain(span.end),
    axis.timed ? span.length : span.rows,
    ...(data.zone ? [axis.zone] : []),
    ...keyCells(span.stream),
    span.rows,
    span.alerts,
  ];
}

/** Each kind says what its items are, how to sort them, and how one reads in the list and in the CSV. */
const KINDS = {
  incidents: {
    title: "Incidents",
    noun: "incident",
    items: () => data.incidents,
    sorts: {
      "Most severe": rising((it) => it.rank),
      ...IN_TIME,
      ...LONGEST,
      Cause: alphabetical((it) => it.cause),
      Field: alphabetical((it) => it.fields[0] ?? ""),
      Key: alphabetical((it) => it.stream.name),
    },
    entry: (it) => [
      severityBadge(it.severity),
      it.summary,
      [
        it.cause,
        it.stream.name,
        axis.length(it),
        it.alerts > 1 && counted(it.alerts, "alert"),
        it.labelled && "labelled",
      ],
      period(it),
    ],
    headings: () => ["id", "severity", "cause", "fields", ...spanHeadings(), "summary"],
    cells: (it) => [
      it.id || it.rank + 1,
      Number(it.severity.toFixed(1)),
      it.cause,
      it.fields.join(", "),
      ...spanCells(it),
      it.summary,
    ],
  },
  keys: {
    title: "Keys",
    noun: "key",
    items: () => data.streams.slice(1).flatMap((streams) => [...streams.values()]),
    // A key's incidents are those that pass the filters, the worst first. Alerts break ties.
    sift(streams, passes, isFiltered) {
      const entries = streams.map((stream) => ({ stream, incidents: stream.incidents.filter(passes) }));
      return entries
        .filter(({ incidents }) => incidents.length || !isFiltered)
        .sort(falling(({ stream }) => stream.alerts.length));
    },
    sorts: {
      "Most severe": falling(({ incidents }) => (incidents[0]?.severity ?? -1) + incidents.length / 1e6),
      "Most incidents": falling(({ incidents }) => incidents.length + (incidents[0]?.severity ?? 0) / 101),
      "Most alerts": falling(({ stream }) => stream.alerts.length),
      Key: alphabetical((it) => it.stream.name),
    },
    entry: ({ stream, incidents }) => [
      incidents.length ? severityBadge(incidents[0].severity) : element("span", "badge", "–"),
      stream.name,
      [
        counted(incidents.length, "incident"),
        counted(stream.alerts.length, "alert"),
        stream.size && counted(stream.size, "row"),
      ],
      incidents[0]?.summary,
    ],
    headings: () => ["key_field", "key", "incidents", "worst_severity", "alerts", "rows"],
    cells: ({ stream, incidents }) => [
      ...keyCells(stream),
      incidents.length,
      incidents[0] && Number(incidents[0].severity.toFixed(1)),
      stream.alerts.length,
      stream.size,
    ],
  },
  faults: {
    title: "Labelled",
    noun: "labelled fault",
    items: () => data.faults ?? [],
    sorts: { "Missed first": rising((it) => it.rank), ...IN_TIME, ...LONGEST },
    entry: (it) => [
      it.incident === null ? element("span", "badge missed", "✕") : element("span", "badge fault", "✓"),
      it.incident === null ? "Missed" : `Found: ${data.incidents[it.incident].summary}`,
      [it.stream.name, axis.length(it), counted(it.alerts, "alert")],
      period(it),
    ],
    headings: () => ["found", ...spanHeadings()],
    cells: (it) => [it.incident !== null, ...spanCells(it)],
  },
  alerts: {
    title: "Alerts",
    noun: "alert",
    items: () =>
      data.alerts.map((row) => ({
        row,
        start: data.x[row],
        end: data.x[row],
        stream: streamAt(row),
        fields: reasonsAt(row)
          .slice(0, 1)
          .flatMap(({ name }) => name || []),
      })),
    sorts: { Highest: falling((it) => excessAt(it.row)), ...IN_TIME },
    entry: ({ row }) => [
      element("span", "badge", "!"),
      mainReason(row),
      [`score ${rounded(data.score[row])}`, ...placeOf(row).slice(1)],
      placeOf(row)[0],
    ],
    headings: () => [
      data.unit,
      "time",
      ...data.keyNames,
      "score",
      "threshold",
      "reason",
      ...ownFields().map(({ name }) => name),
    ],
    cells: ({ row }) => [
      data.line[row],
      data.dated[row] ? clock(data.time[row]) : null,
      ...data.keyNames.map((_, number) => textAt(`key${number + 1}`, row)),
      data.score[row],
      data.threshold[row],
      mainReason(row),
      ...ownFields().map((field) => valueAt(field, row)),
    ],
  },
};

function mainReason(row) {
  const [reason] = reasonsAt(row);
  if (reason?.sentence) return reason.sentence;
  return reason
    ? [`${reason.name} was ${rounded(reason.observed)}`, expectation(reason)].filter(Boolean).join(", ")
    : "An odd row";
}
