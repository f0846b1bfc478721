const page = document.body;
const rows = Number(page.dataset.rows);
const captions = JSON.parse(page.dataset.captions);
const charts = [...document.querySelectorAll("figure")].map((figure) => ({
  plot: figure.querySelector(".plot"),
  output: figure.querySelector("output"),
  low: JSON.parse(figure.dataset.low),
  high: JSON.parse(figure.dataset.high),
}));

function readOut(bucket) {
  for (const { output, low, high } of charts) {
    const range = low[bucket] === high[bucket] ? low[bucket] : `${low[bucket]} to ${high[bucket]}`;
    output.textContent = low[bucket] == null ? "" : `${range} at ${page.dataset.unit} ${captions[bucket]}`;
  }
}

for (const { plot } of charts) {
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    const share = (event.clientX - box.left) / box.width;
    page.style.setProperty("--pointer", `${100 * share}%`);
    page.style.setProperty("--pointing", "block");
    readOut(Math.floor((share * rows) / page.dataset.bucketRows));
  });
  plot.addEventListener("pointerleave", () => {
    page.style.removeProperty("--pointing");
    readOut(-1);
  });
}

for (const row of document.querySelectorAll("tr[data-from]")) {
  const choose = () => {
    if (String(getSelection())) return;
    page.style.setProperty("--from", `${(100 * row.dataset.from) / rows}%`);
    page.style.setProperty("--span", `${(100 * (row.dataset.to - row.dataset.from + 1)) / rows}%`);
    document.getElementById("scores").scrollIntoView();
  };
  row.addEventListener("click", choose);
  row.addEventListener("keydown", (event) => event.key === "Enter" && choose());
}
