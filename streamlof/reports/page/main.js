// Joins the lists, the cards and the charts, and starts the page.

const MISSED_NAMED = 3;
const KEYS_OFFERED = 500;

/** Every choice ends here. `item` is what the list marks; `view` is what the charts show. */
function present(item, view) {
  lists.mark(item);
  $("row").hidden = true;
  $("key").value = view.stream.name;
  charts.show({ span: null, row: undefined, ...view });
  if ($("detail").hidden) return;
  // In one column the card is below the list, so that is where the reader goes next.
  const isBeside = $("findings").offsetLeft < $("evidence").offsetLeft;
  if (!isBeside || $("detail").getBoundingClientRect().top < 0) $("detail").scrollIntoView();
  if (!isBeside || document.activeElement === document.body) $("detail").focus({ preventScroll: true });
}

const blamedAt = (row) => (row === undefined ? [] : fieldsOf(row, [], []).map(({ name }) => name));

function chooseIncident(incident) {
  const { stream } = incident;
  const row = keptRow(incident.worst);
  const gap =
    incident.cause === "silent"
      ? data.fields.filter(({ name }) => name === data.gapName).map(({ name }) => name)
      : [];
  const fields = charts.fieldsFor([...incident.fields, ...blamedAt(row), ...(stream.mixed ? [] : gap)], 3);
  detail.incident(incident);
  present(incident, { stream, span: incident, row, fields, range: charts.around(incident, stream) });
}

/** The features that were most often outside their usual range in a span, for when nothing blames any. */
function strayingIn({ stream, start, end }) {
  const rows = stream.within([start, end]);
  const strays = (field) => {
    const [low, high] = stream.usual(field) ?? [];
    return [field.name, rows.filter((row) => field.values[row] < low || field.values[row] > high).length];
  };
  const counts = data.fields.filter(({ feature, numeric }) => feature && numeric).map(strays);
  return counts
    .sort(falling(([, times]) => times))
    .slice(0, 3)
    .map(([name]) => name);
}

function chooseFault(fault) {
  const fields = charts.fieldsFor(
    [...(data.incidents[fault.incident]?.fields ?? []), ...strayingIn(fault)],
    3,
  );
  detail.fault(fault);
  present(fault, { stream: fault.stream, span: fault, fields, range: charts.around(fault, fault.stream) });
}

function chooseAlert(alert) {
  const { row, stream } = alert;
  detail.alert(row);
  present(alert, {
    stream,
    row,
    fields: charts.fieldsFor(blamedAt(row), 3),
    range: charts.around(alert, stream),
  });
}

function chooseKey(stream) {
  lists.stream = stream;
  if (lists.kind !== KINDS.keys) lists.refresh();
  detail.key(stream);
  present(stream, {
    stream,
    fields: charts.fieldsFor([
      ...stream.incidents.flatMap(({ fields }) => fields),
      ...stream.alerts.flatMap(blamedAt),
    ]),
    range: charts.everything(stream),
  });
}

function overview() {
  const missed = data.faults?.[0]?.incident === null ? strayingIn(data.faults[0]) : [];
  const blamed = data.incidents.slice(0, 3).flatMap(({ fields }) => fields.slice(0, 2));
  const alerted = [...KINDS.alerts.all]
    .sort(KINDS.alerts.sorts.Highest)
    .slice(0, 50)
    .flatMap(({ fields }) => fields);
  const names = [...new Set([...blamed, ...missed, ...alerted])];
  const most = data.whole.mixed ? 3 : FIELDS_CHARTED;
  return {
    stream: data.whole,
    fields: charts.fieldsFor(names.slice(0, most), most),
    range: charts.everything(data.whole),
  };
}

function chooseNothing() {
  $("detail").hidden = true;
  if (lists.stream) Object.assign(lists, { stream: null }).refresh();
  present(null, overview());
}

function offerKeys() {
  const streams = [...KINDS.keys.all].sort(
    rising((stream) => stream.incidents[0]?.rank ?? data.incidents.length),
  );
  const input = $("key");
  const offer = () => {
    const matching = streams.filter(({ name }) => name.includes(input.value)).slice(0, KEYS_OFFERED);
    $("key-names").replaceChildren(...matching.map(({ name }) => new Option("", name)));
  };
  input.oninput = () => (input.setCustomValidity(""), offer());
  input.onchange = () => {
    const typed = input.value.trim();
    const stream = streams.find(({ name }) => name === typed) ?? streams.find(({ key }) => key === typed);
    if (stream || !typed) return stream ? chooseKey(stream) : chooseNothing();
    input.setCustomValidity(
      data.kept < data.rows ? "The report holds no row of this key." : "There is no such key.",
    );
    input.reportValidity();
  };
  $("key-choice").hidden = !streams.length;
  offer();
}

function completeHeader() {
  $("period").textContent = axis.timed ? `${axis.between(...data.whole.extent)} ${axis.zone}` : "";
  const [worst] = data.incidents;
  if (worst) {
    $("worst").onclick = () => chooseIncident(worst);
    $("worst-place").append(
      ...dotted([
        worst.stream.name,
        `from ${axis.show(worst.start)}`,
        `severity ${Math.round(worst.severity)}`,
      ]),
    );
  }
  const missed = (data.faults ?? []).filter(({ incident }) => incident === null);
  const links = missed
    .slice(0, MISSED_NAMED)
    .map((fault) => button("link", () => chooseFault(fault), ...dotted([fault.stream.name, period(fault)])));
  if (missed.length > MISSED_NAMED)
    links.push(button("link", () => lists.open(KINDS.faults), `${count(missed.length - MISSED_NAMED)} more`));
  $("missed").hidden = !links.length;
  $("missed").append("Missed: ", ...links.flatMap((link, at) => [at ? "; " : "", link]));
}

async function start() {
  // In a notebook's frame, following a link would load the notebook's own address.
  $("to-bad-rows")?.addEventListener("click", (event) => (event.preventDefault(), $("bad-rows").focus()));
  await unpack();
  if (!data.kept) return;
  const choosers = new Map([
    [KINDS.incidents, chooseIncident],
    [KINDS.faults, chooseFault],
    [KINDS.alerts, chooseAlert],
    [KINDS.keys, ({ stream }) => chooseKey(stream)],
  ]);
  lists.onChoose = (kind, item) => choosers.get(kind)(item);
  charts.onSpan = (span) => (span.cause ? chooseIncident(span) : chooseFault(span));
  charts.onRow = (row) => {
    detail.row(row);
    charts.show({
      row,
      fields: [...new Set([...charts.view.fields, ...charts.fieldsFor(blamedAt(row), 0)])],
    });
    charts.point(row);
  };
  detail.onKey = chooseKey;
  detail.onClose = () => (chooseNothing(), $("stage").focus({ preventScroll: true }));
  $("in-view").onclick = () => lists.limitTo(charts.view.range);
  $("clear").onclick = () => {
    for (const id of ["cause", "field", "from", "to"]) $(id).value = "";
    if (lists.stream) chooseNothing();
    lists.refresh();
    $("in-view").focus();
  };
  document.querySelector("main").hidden = false;
  completeHeader();
  lists.start();
  offerKeys();
  await charts.start(overview());
}

start().then(() => document.body.removeAttribute("aria-busy"));
