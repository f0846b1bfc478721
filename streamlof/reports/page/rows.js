// One row in words and exact values: under the pointer, and in full.

const REASON_SHOWN = 0.05; // the least share of the blame

/** When and where the row happened. */
function placeOf(row) {
  const time = data.dated[row] ? `${clock(data.time[row])} ${axis.zone}`.trim() : "";
  const keys = data.keyNames.map((_, number) => streamAt(row, number + 1).name).filter(Boolean);
  return [time, ...keys, `${data.unit} ${count(data.line[row])}`].filter(Boolean);
}

const dotted = (parts) => parts.filter(Boolean).flatMap((part, at) => [at ? " · " : "", theirs(part)]);

function verdictOn(row) {
  const state = data.state[row];
  const label = data.label[row] === 1 ? " Labelled as a fault." : "";
  if (state === BAD) return element("p", "is-alert", "Bad row: ", theirs(textAt("note", row)), label);
  if (state === UNJUDGED) return element("p", "faint", "Not judged." + label);
  const score = `score ${rounded(data.score[row])}, threshold ${rounded(data.threshold[row])}.${label}`;
  return state === ALERT
    ? element("p", "is-alert", `Alert: ${score}`)
    : element("p", "faint", capital(score));
}

const mainReasons = (row) => reasonsAt(row).filter(({ share }, rank) => !rank || share >= REASON_SHOWN);

/** What a model of entities says in words. */
const sentencesOn = (row) =>
  mainReasons(row).flatMap(({ sentence }) => (sentence ? [element("p", "", theirs(sentence))] : []));

/** The fields to blame first, and then `others`. */
function fieldsOf(row, first, others) {
  const blamed = mainReasons(row).filter(({ name }) => name);
  const names = new Set([...first, ...blamed.map(({ name }) => name), ...others.map(({ name }) => name)]);
  return [...names].flatMap((name) => {
    const [field, reason] = [fieldNamed(name), blamed.find((it) => it.name === name)];
    return field || reason
      ? [{ name, field, reason, value: field ? valueAt(field, row) : reason.observed }]
      : [];
  });
}

const expectation = (reason) => (isMissing(reason?.expected) ? "" : `expected ${rounded(reason.expected)}`);

function tipFor(row, charted) {
  const ids = data.fields.filter(({ role }) => role === "id").slice(0, 2);
  const lines = fieldsOf(row, [], [...charted.slice(0, 8), ...ids]).flatMap(({ name, reason, value }) => [
    element("dt", reason && "is-alert", theirs(name)),
    element(
      "dd",
      "",
      theirs(exact(value)),
      reason && element("span", "faint", " ", theirs(expectation(reason))),
    ),
  ]);
  return [
    element("p", "strong", ...dotted(placeOf(row))),
    verdictOn(row),
    ...sentencesOn(row),
    element("dl", "", ...lines),
  ];
}

const range = ([low, high]) => (low === high ? rounded(low) : `${rounded(low)} to ${rounded(high)}`);

/** A table of the fields to blame, and after it the row's other fields. `span` is an incident that it is in. */
function rowInFull(row, span) {
  const stream = span?.stream.column ? span.stream : streamAt(row);
  const first = span?.fields ?? [];
  const all = fieldsOf(row, first, ownFields());
  const isMain = ({ name, reason }) => reason || first.includes(name);
  const headings = ["Field", "Value", "Usual", ...(data.state[row] === ALERT ? ["Expected", "Blame"] : [])];
  const lineFor = ({ name, field, reason, value }) => {
    const usual = field?.numeric && ((name === first[0] && span.usual) || stream.usual(field));
    const share = reason && element("span", "share", `${Math.round(100 * reason.share)}%`);
    share?.style.setProperty("--share", share.textContent);
    const expected = isMissing(reason?.expected) ? "" : theirs(rounded(reason.expected));
    const cells = [
      theirs(exact(value)),
      usual ? range(usual) : "",
      ...(data.state[row] === ALERT ? [expected, share] : []),
    ];
    const line = element(
      "tr",
      "",
      element("th", "", theirs(name)),
      ...cells.map((cell) => element("td", "", cell)),
    );
    headings.forEach((text, at) => (line.children[at].dataset.heading = text));
    return line;
  };
  const head = element("thead", "", element("tr", "", ...headings.map((text) => element("th", "", text))));
  const main = all.filter(isMain);
  const pair = ({ name, value }) =>
    element("div", "", element("dt", "", theirs(name)), element("dd", "", theirs(exact(value))));
  const rest = all.filter((it) => !isMain(it));
  const others = element("dl", "pairs", ...rest.map(pair));
  const folded = () =>
    element("details", "", element("summary", "", counted(rest.length, "other field")), others);
  return [
    ...sentencesOn(row),
    main.length && element("table", "", head, element("tbody", "", ...main.map(lineFor))),
    rest.length > 12 && main.length ? folded() : rest.length && others,
  ].filter(Boolean);
}
