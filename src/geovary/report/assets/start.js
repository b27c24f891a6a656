const explorer = byId("explorer") && new Explorer(data.explorer);
const outcomes = byId("outcomes") && new OutcomeMaps(data.explorer);

const charts = data.charts.map((chart) => {
  const [holder, caption] = [html("div"), html("figcaption", { class: "caption" }, `${chart.caption} ${curveKey(chart)}`)];
  byId("charts").append(html("figure", {}, html("h3", {}, chart.title), holder, caption));
  return () => holder.replaceChildren(drawCurves(chart, [{ ...chart, colour: "#2166ac" }], holder.clientWidth));
});

function drawRest() {
  outcomes?.draw();
  for (const draw of charts) draw();
}

function layOutForPaper(printing) {
  if (printing) explorer?.drawForPaper();
  else byId("paper")?.replaceChildren();
  document.body.classList.toggle("printing", printing);
}

drawRest();
addEventListener("resize", () => [explorer?.draw(), drawRest()]);
addEventListener("beforeprint", () => layOutForPaper(true));
addEventListener("afterprint", () => layOutForPaper(false));
matchMedia("print").onchange = ({ matches }) => layOutForPaper(matches);

// A page that frames the report prints only as much as the frame holds. The margin is for places picked later.
if (parent !== window) {
  layOutForPaper(true);
  parent.postMessage({ printedHeight: document.querySelector("main").offsetHeight + 600 }, "*");
  layOutForPaper(false);
}
