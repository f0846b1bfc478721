// Rows as the few points that a chart of some width needs. Each point is a real reading, and no peak is lost.

const DOT_PIXELS = 5;
const CATEGORIES_NAMED = 6;

/** What one chart shows: `y` gives a row's height, or NaN. A category's height is its place in `names`. */
function trackOf(field, rows) {
  if (!field.texts) return { field, y: (row) => field.values[row] };
  const weights = new Map();
  for (const row of rows) {
    const weight = isBlamed(field, row) ? rows.length : 1;
    const code = field.values[row];
    if (!Number.isNaN(code)) weights.set(code, (weights.get(code) ?? 0) + weight);
  }
  // Those blamed and the commonest have names, and the rest share one level.
  const ranked = [...weights].sort((a, b) => b[1] - a[1]);
  const blamed = ranked.filter(([, weight]) => weight >= rows.length).slice(0, CATEGORIES_NAMED / 2);
  const common = ranked.sort((a, b) => (b[1] % rows.length) - (a[1] % rows.length));
  const codes = [...new Set([...blamed, ...common].map(([code]) => code))].slice(0, CATEGORIES_NAMED);
  const levels = new Map(codes.sort((a, b) => a - b).map((code, level) => [code, level]));
  const names = codes.map((code) => field.texts[code]);
  if (weights.size > codes.length) names.push(`${count(weights.size - codes.length)} more`);
  const y = (row) => levels.get(field.values[row]) ?? (Number.isNaN(field.values[row]) ? NaN : codes.length);
  return { field, y, names };
}

const isBlamed = (field, row) =>
  reasonsAt(row).some(({ name, share }, rank) => name === field.name && (!rank || share >= 0.25));

function extremes(rows, y) {
  let [low, high] = [Infinity, -Infinity];
  for (const row of rows) {
    const value = y(row);
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

/** A line as unbroken pieces. Of the rows in one pixel, a piece has the first, least, greatest and last. */
function pieces(rows, y, pixelOf, stream) {
  const done = [];
  const pause = stream.pause;
  let piece, pixel, first, low, high, last;
  const endPixel = () => {
    const kept = [...new Set([first, low, high, last])];
    if (piece) piece.push(...kept.sort((a, b) => a - b).map((at) => rows[at]));
  };
  let broken = false;
  rows.forEach((row, at) => {
    const value = y(row);
    // In a file that runs backwards, the gap before a row is kept with the row on its left.
    broken ||= Number.isNaN(value) || stream.gaps[row] > pause || -stream.gaps[rows[at - 1]] > pause;
    if (Number.isNaN(value)) return;
    const here = pixelOf(row);
    if (here !== pixel) {
      endPixel();
      if (broken || !piece) done.push((piece = []));
      [pixel, first, low, high] = [here, at, at, at];
    }
    if (value < y(rows[low])) low = at;
    if (value > y(rows[high])) high = at;
    [last, broken] = [at, false];
  });
  endPixel();
  return done;
}

/** One row for each spot that any falls on. `share` is a row's height from 0 to 1. */
function dots(rows, share, pixelOf, height) {
  const spots = new Map();
  for (const row of rows) {
    const up = Math.round((share(row) * height) / DOT_PIXELS);
    if (!Number.isNaN(up)) spots.set(Math.round(pixelOf(row) / DOT_PIXELS) * 1000 + up, row);
  }
  return [...spots.values()];
}

/** Ranges on the axis, joined where less than `apart` lies between them. */
function merged(ranges, apart) {
  const joined = [];
  for (const [start, end] of ranges.sort((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last && start - last[1] < apart) last[1] = Math.max(last[1], end);
    else joined.push([start, end]);
  }
  return joined;
}

/** The ranges between neighbours in `rows` where the report has left rows out. */
function thinnedRanges(stream, rows) {
  if (stream.rows.length === stream.size) return [];
  stream.keptTurns ??= new Set(stream.rows.map((row) => stream.turns[row]));
  const ranges = [];
  for (let at = 1; at < rows.length; at++) {
    const [left, right] = [rows[at - 1], rows[at]];
    const [early, late] = [stream.turns[left], stream.turns[right]];
    if (Math.abs(late - early) > 1 && !stream.keptTurns.has(Math.max(early, late) - 1)) {
      ranges.push([data.x[left], data.x[right]]);
    }
  }
  return ranges;
}
