// The card above the charts, which says what was chosen, and the one below them, for a single row.

const CAUSES = {
  outlier: "Odd rows",
  shift: "A level or spread that stays away from the usual",
  drift: "A slow, steady move",
  stuck: "A value that stopped changing",
  missing: "A field that stopped coming",
  silent: "No rows came",
};

function facts(pairs) {
  const pair = ([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "", theirs(value)));
  return element("dl", "pairs", ...pairs.filter(([, value]) => value).map(pair));
}

function spanFacts(span) {
  return [
    ["Key", span.stream.name],
    ["Start", axis.show(span.start)],
    ["End", span.open ? "still open" : axis.show(span.end)],
    ["Duration", axis.length(span)],
    ["Alerts", span.cause !== "silent" && `${count(span.alerts)} in ${counted(span.rows, "row")}`],
  ];
}

function heading(badge, title, close) {
  const closer = Object.assign(button("close", close, "✕"), { ariaLabel: "Close", title: "Close" });
  return element("div", "heading", badge, element("h2", "", theirs(title)), closer);
}

const rowHeading = (title, row) => element("h3", "", title, element("span", "", ...dotted(placeOf(row))));

const detail = {
  onClose() {},
  onKey() {},

  show(badge, title, ...content) {
    $("detail").hidden = false;
    $("detail").replaceChildren(heading(badge, title, this.onClose), ...content.filter(Boolean));
  },

  history(stream) {
    return (
      stream.column &&
      element(
        "p",
        "",
        button("link", () => this.onKey(stream), "The whole history of ", theirs(stream.name)),
      )
    );
  },

  incident(incident) {
    const row = keptRow(incident.worst);
    const labelled = data.faults && (incident.labelled ? "a fault" : "no fault");
    const cause = facts([
      ["Cause", incident.cause],
      ...spanFacts(incident),
      ["Labelled", labelled],
      ["Incident", incident.id],
    ]);
    cause.firstChild.title = CAUSES[incident.cause];
    const worst = row === undefined ? [] : [rowHeading("At its worst", row), ...rowInFull(row, incident)];
    this.show(
      severityBadge(incident.severity),
      incident.summary,
      cause,
      ...worst,
      this.history(incident.stream),
    );
  },

  fault(fault) {
    const [badge] = KINDS.faults.entry(fault);
    const incident = data.incidents[fault.incident];
    const outcome = incident
      ? element(
          "p",
          "",
          "Found by: ",
          button("link", () => lists.onChoose(KINDS.incidents, incident), theirs(incident.summary)),
        )
      : element("p", "", "No incident covers any of its rows.");
    this.show(
      badge,
      `A labelled fault that was ${incident ? "found" : "missed"}`,
      facts(spanFacts(fault)),
      outcome,
      this.history(fault.stream),
    );
  },

  key(stream) {
    const [badge] = KINDS.keys.entry({ stream, incidents: stream.incidents });
    const [first, last] = stream.extent.map(axis.show);
    const own = ({ summary, start }) => `${axis.show(start)}: ${summary}`;
    const link = (incident) =>
      element(
        "li",
        "",
        button("link", () => lists.onChoose(KINDS.incidents, incident), theirs(own(incident))),
      );
    const numbers = [
      ["Incidents", count(stream.incidents.length)],
      ["Alerts", count(stream.alerts.length)],
      ["Rows", stream.size && count(stream.size)],
      ["First", first],
      ["Last", last],
    ];
    this.show(
      badge,
      stream.name,
      facts(numbers),
      stream.incidents.length && element("ul", "", ...stream.incidents.slice(0, 5).map(link)),
    );
  },

  alert(row) {
    this.show(
      element("span", "badge", "!"),
      mainReason(row),
      rowHeading("Row", row),
      verdictOn(row),
      ...rowInFull(row),
      this.history(streamAt(row)),
    );
  },

  row(row) {
    const close = () => {
      $("row").hidden = true;
      $("stage").focus({ preventScroll: true });
    };
    $("row").hidden = false;
    $("row").replaceChildren(
      heading("", placeOf(row).join(" · "), close),
      verdictOn(row),
      ...rowInFull(row),
      this.history(streamAt(row)) || "",
    );
  },
};
