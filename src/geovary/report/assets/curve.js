// Curves with 50% and 95% bands. Each series has estimate, lower, upper, lower50, upper50 and a colour.
// With `labels` the x values are periods; `marked` is one of them to point out, and `empty` lists those with no data.
// It is drawn for the `room` that it has, in pixels, so that its labels are not scaled down on a phone.
function drawCurves({ x, labels, empty = [], across, unit, zero, marked, ratio }, series, room) {
  const [width, height, left, right, top, bottom] = [Math.max(room, 260), 270, 58, 24, 24, 42];
  const extreme = (name, pick) => series.flatMap((one) => [...one[name], ...(one.observed ?? []).filter((value) => value !== null)]).reduce((a, b) => pick(a, b));
  let [low, high] = [extreme("lower", Math.min), extreme("upper", Math.max)];
  if (zero) [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  const pad = 0.05 * (high - low) || 1;
  [low, high] = [low - pad, high + pad];
  const [first, last] = x.length > 1 ? [x[0], x.at(-1)] : [x[0] - 1, x[0] + 1];
  const px = (value) => left + ((value - first) / (last - first)) * (width - left - right);
  const py = (value) => top + ((high - value) / (high - low)) * (height - top - bottom);
  const line = (x1, y1, x2, y2, stroke, more = {}) => svg("line", { x1, y1, x2, y2, stroke, ...more });
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
  const trace = (values) => values.map((value, i) => `${px(x[i])},${py(value)}`);
  const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": tr("{unit} by {across}", { unit, across }) });

  for (const period of empty.filter((value) => value >= first && value <= last)) {
    const [from, to] = [Math.max(period - 0.5, first), Math.min(period + 0.5, last)].map(px);
    chart.append(svg("rect", { class: "empty", x: from, y: top, width: to - from, height: height - top - bottom }));
  }
  for (const [value, text] of (ratio ? ratioTicks : roundTicks)(low, high, 6)) {
    chart.append(line(left, py(value), width - right, py(value), value === 0 && zero ? "#5f6b76" : "#e9ecef"));
    chart.append(label(left - 6, py(value) + 4, "end", text));
  }
  const longest = labels ? labels.reduce((most, text) => Math.max(most, text.length), 0) : 0;
  const stride = Math.ceil(x.length / Math.max(2, Math.floor((width - left - right) / 8 / (longest + 2))));
  const ticks = labels ? x.map((value, i) => [value, labels[i]]).filter((_, i) => i % stride === 0) : roundTicks(first, last, Math.floor(width / 75));
  for (const [value, text] of ticks) {
    chart.append(line(px(value), height - bottom, px(value), height - bottom + 4, "#5f6b76"));
    chart.append(label(px(value), height - bottom + 17, longest > 7 && value === last ? "end" : "middle", text));
  }
  chart.append(line(left, height - bottom, width - right, height - bottom, "#aab2b9"));
  chart.append(label((left + width - right) / 2, height - 5, "middle", across), label(0, 12, "start", unit));
  if (marked !== undefined) {
    chart.append(line(px(marked), top, px(marked), height - bottom, "#5f6b76", { "stroke-dasharray": "3 3" }));
  }

  for (const one of series) {
    for (const [lower, upper, opacity] of [[one.lower, one.upper, 0.11], [one.lower50, one.upper50, 0.2]]) {
      const points = [...trace(lower), ...trace(upper).reverse()].join(" ");
      const stroke = x.length > 1 ? "none" : one.colour;
      chart.append(svg("polygon", { points, fill: one.colour, opacity, stroke, "stroke-width": 8 }));
    }
    const points = trace(one.estimate).join(" ");
    chart.append(svg("polyline", { points, fill: "none", stroke: one.colour, "stroke-width": 2 }));
    one.observed?.forEach((value, i) => value === null || chart.append(svg("circle", { cx: px(x[i]), cy: py(value), r: 2, fill: "#1f2933" })));
    if (labels && x.length <= 40) {
      one.estimate.forEach((value, i) => {
        const tip = svg("title", {}, `${labels[i]}: ${formatValue(value, one.sd[i], ratio)}`);
        chart.append(svg("circle", { cx: px(x[i]), cy: py(value), r: 3, stroke: one.colour, fill: empty.includes(x[i]) ? "#fff" : one.colour }, tip));
      });
    }
  }
  return chart;
}

const curveKey = ({ empty = [] }) =>
  tr("The dark band is the 50% interval and the light one the 95% interval.") + (empty.length ? " " + tr("Shaded periods have no data.") : "");
