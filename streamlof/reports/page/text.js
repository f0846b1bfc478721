// Numbers, times and the user's text, as they are shown. The user's text only ever becomes text nodes.
"use strict";

const $ = (id) => document.getElementById(id);

/** A new element. Children that are strings become text, and empty ones are left out. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

/** The user's text, kept from turning the direction of what stands around it. */
const theirs = (text) => element("bdi", "", text);

const shortened = (text, length) =>
  [...text].length > length ? [...text].slice(0, length - 1).join("") + "…" : text;

/** Plotly reads tags, entities and templates in its labels. */
const forPlotly = (text) => text.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const isMissing = (value) => value == null || Number.isNaN(value);
const exact = (value) => (isMissing(value) ? "missing" : String(value));

function rounded(value) {
  if (typeof value !== "number" || isMissing(value)) return exact(value);
  return String(
    Math.abs(value) >= 1000 && Math.abs(value) < 1e15 ? Math.round(value) : Number(value.toPrecision(4)),
  );
}

/** Epoch seconds as a date and time, with as many decimals as they have. */
function clock(seconds) {
  const micros = Math.round(seconds * 1e6);
  const whole = Math.floor(micros / 1e6);
  const fraction = ("." + String(micros - whole * 1e6).padStart(6, "0")).replace(/\.?0*$/, "");
  return new Date(whole * 1000).toISOString().slice(0, -5).replace("T", " ") + fraction;
}

function duration(seconds) {
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
    ["s", 1],
  ];
  if (seconds < 60) return `${rounded(seconds)} s`;
  const at = units.findIndex(([name, length]) => seconds >= (name === "d" ? 3 : 1) * length);
  const [[large, length], [small, step]] = units.slice(at);
  const steps = Math.round(seconds / step);
  const rest = steps % (length / step);
  return `${Math.floor((steps * step) / length)} ${large}` + (rest ? ` ${rest} ${small}` : "");
}

/** A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
function csv(rows) {
  const cell = (value) => {
    if (typeof value !== "string") return isMissing(value) ? "" : String(value);
    return `"${value.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
  };
  return "\ufeff" + rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
}
