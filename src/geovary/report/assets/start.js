const data = JSON.parse(byId("data").textContent);
const explorer = byId("explorer") && new Explorer(data.explorer);

for (const chart of data.charts) {
  const curve = drawCurves(chart, [{ ...chart, colour: "#2166ac" }]);
  const caption = html("figcaption", { class: "caption" }, `${chart.caption} ${BANDS}`);
  byId("charts").append(html("figure", {}, html("h3", {}, chart.title), curve, caption));
}
