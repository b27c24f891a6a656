// The surveyed points, as survey.py packed them. A period of -1 stands for all.
class Survey {
  constructor(data) {
    this.data = data;
    this.radius = Math.min(Math.max(110 / Math.sqrt(unpack(data.points).length / 2), 1.2), 4.5);
  }

  // For each point with data in the period: x, y, and its observed and fitted rates.
  in(wanted) {
    const [points, point, period, ...totals] = ["points", "point", "period", "exposure", "observed", "fitted"].map((name) => unpack(this.data[name]));
    const pooled = new Map();
    point.forEach((at, i) => {
      if (wanted < 0 || period[i] === wanted) pooled.set(at, totals.map((column, k) => column[i] + (pooled.get(at)?.[k] ?? 0)));
    });
    return [...pooled].map(([at, [exposure, observed, fitted]]) => (
      { x: points[2 * at], y: points[2 * at + 1], observed: observed / exposure, fitted: fitted / exposure }
    ));
  }
}

// The maps of what was fitted and observed at those points, on one scale of colours.
class OutcomeMaps {
  constructor({ survey, shapes, time }) {
    Object.assign(this, { survey: new Survey(survey), time });
    const atlas = new Atlas(shapes);
    this.maps = ["fitted", "observed"].map((id) => new MapFigure(atlas, { id }));
    byId("outcome-maps").append(...this.maps.map((map) => map.figure));
    const periods = (time?.labels ?? []).map((label, value) => html("option", { value }, label));
    byId("outcome-period").append(...periods.filter((_, number) => !time.empty.includes(number)));
    byId("outcome-period").parentNode.hidden = !time;
    byId("outcome-period").onchange = () => this.draw();
  }

  draw() {
    const [{ survey, time }, period] = [this, Number(byId("outcome-period").value)];
    const [points, colours] = [survey.in(period), colourScale(survey.data.scheme, [], { spell: (cut) => formatNumber(cut) })];
    const when = !time ? "" : period < 0 ? tr("all periods together") : `${time.name} ${time.labels[period]}`;
    for (const map of this.maps) {
      const kind = map.canvas.id;
      const title = kind === "fitted" ? tr("Fitted mean") : tr("Observed");
      const panel = { title: when ? tr("{title}, {when}", { title, when }) : title, colours, label: survey.data.unit, colourOf: () => "#c9ced3" };
      map.show(panel, { dots: points.map((point) => [point.x, point.y, colours.colour(point[kind])]), radius: survey.radius, borders: false });
    }
  }
}
