// Rows as the few points that a chart of some width needs. Each point is a real reading, and no peak is lost.

const MOST_DOTS = 700; // in a chart; each is an element, and thousands are slow to draw
const CATEGORIES_NAMED = 6;

/** What one chart shows: `y` gives a row's height, or NaN. A category's height is its place in `names`. */
function trackOf(field, rows, chosen) {
  if (!field.texts) return { field, y: (row) => field.values[row] };
  const commonest = (some) => {
    const counts = new Map();
    for (const row of some) counts.set(field.values[row], (counts.get(field.values[row]) ?? 0) + 1);
    counts.delete(NaN);
    return [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
  };
  // The chosen row's category, those blamed and the commonest have names, and the rest share one level.
  const all = commonest(rows);
  const first = commonest(rows.includes(chosen) ? [chosen] : []);
  const blamed = commonest(rows.filter((row) => isBlamed(field, row))).slice(0, CATEGORIES_NAMED / 2);
  const codes = [...new Set([...first, ...blamed, ...all])].slice(0, CATEGORIES_NAMED);
  const levels = new Map(codes.sort((a, b) => a - b).map((code, level) => [code, level]));
  const names = codes.map((code) => field.texts[code]);
  if (all.length > codes.length) names.push(`${count(all.length - codes.length)} more`);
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

/** A line as unbroken pieces. Of the rows in one pixel, a piece has the least and the greatest. */
function pieces(rows, y, pixelOf, { gaps, pause }) {
  const done = [];
  let piece, pixel, low, high;
  const endPixel = () => {
    piece?.push(...new Set([rows[Math.min(low, high)], rows[Math.max(low, high)]]));
  };
  let broken = false;
  rows.forEach((row, at) => {
    const value = y(row);
    // In a file that runs backwards, the gap before a row is kept with the row on its left.
    broken ||= Number.isNaN(value) || gaps[row] > pause || -gaps[rows[at - 1]] > pause;
    if (Number.isNaN(value)) return;
    const here = pixelOf(row);
    if (here !== pixel) {
      endPixel();
      if (broken || !piece) done.push((piece = []));
      [pixel, low, high] = [here, at, at];
    }
    if (value < y(rows[low])) low = at;
    if (value > y(rows[high])) high = at;
    broken = false;
  });
  endPixel();
  return done;
}

/** The least and the greatest of each pixel, as a piece of its own. */
const upright = (rows, y, pixelOf) => pieces(rows, y, pixelOf, { gaps: data.row, pause: -Infinity });

/** One row for each spot that any falls on. `share` is a row's height from 0 to 1. */
function dots(rows, share, pixelOf, height, apart = 3) {
  const spots = new Map();
  for (const row of rows) {
    const up = Math.round((share(row) * height) / apart);
    if (!Number.isNaN(up)) spots.set(Math.round(pixelOf(row) / apart) * 1000 + up, row);
  }
  const kept = [...spots.values()];
  return kept.length > MOST_DOTS && apart < 8 ? dots(kept, share, pixelOf, height, apart + 2) : kept;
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
