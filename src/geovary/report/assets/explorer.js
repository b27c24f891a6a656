const PICKS = [["A", "pick-a", "#111111"], ["B", "pick-b", "#00875f"]];
const COLUMNS = ["estimate", "sd", "lower", "upper", "p_positive", "lower50", "upper50"];

// A view's values are logs if it is shown as a ratio.
const noEffect = (view) => (view.ratio ? 1 : 0);

// The maps and their controls. Layer 0 is the average over time, and the others are the view's periods.
class Explorer {
  constructor(data) {
    this.data = data;
    this.atlas = new Atlas(data.shapes);
    this.search = new Search(data.places);
    this.survey = data.survey && new Survey(data.survey);
    this.maps = ["estimate", "evidence"].map((id) => new MapFigure(this.atlas, { id }));
    byId("maps").append(...this.maps.map((map) => map.figure));
    this.picked = [-1, -1];
    byId("view").append(...data.views.map((view, i) => html("option", { value: i }, view.label)));
    byId("time-name").textContent = data.time?.name ?? "";
    byId("points").parentNode.hidden = !this.survey;
    byId("view").onchange = () => this.changeView();
    byId("period").onchange = byId("beside").onchange = byId("points").onchange = () => this.draw();
    byId("zoom-in").onclick = () => this.zoomBy(2);
    byId("zoom-out").onclick = () => this.zoomBy(0.5);
    byId("clear").onclick = () => this.pick([-1, -1]);
    PICKS.forEach(([, id], side) => this.watchInput(byId(id), side));
    this.maps.forEach((map) => this.watchPointer(map));
    this.changeView();
  }

  get view() {
    return this.data.views[byId("view").value];
  }

  get layer() {
    return this.view.periods.indexOf(Number(byId("period").value)) + 1;
  }

  value(name, place, layer, view = this.view) {
    const level = name === "sd" || name === "p_positive" ? 0 : view.level;
    return level + unpack(view.values[name])[layer * this.data.places.length + place];
  }

  periodLabel(number) {
    const { labels, empty } = this.data.time;
    return empty.includes(number) ? tr("{period} (no data)", { period: labels[number] }) : labels[number];
  }

  row(place, layer = this.layer) {
    return Object.fromEntries(COLUMNS.map((name) => [name, this.value(name, place, layer)]));
  }

  contrast(a, b) {
    const packed = this.view.contrasts[this.view.contrasts.length > 1 ? this.layer : 0];
    const estimate = this.row(a).estimate - this.row(b).estimate;
    return packed && contrastOf(packed, this.data.pattern, a, b, estimate);
  }

  titleOf(view, layer) {
    if (!view.periods.length) return view.title;
    const when = layer ? `${this.data.time.name} ${this.periodLabel(view.periods[layer - 1])}` : tr("averaged over time");
    return tr("{title}, {when}", { title: view.title, when });
  }

  changeView() {
    const { view } = this;
    const [period, before] = [byId("period"), Number(byId("period").value || -1)];
    const options = view.periods.map((number) => html("option", { value: number }, this.periodLabel(number)));
    period.replaceChildren(html("option", { value: -1 }, tr("average of all")), ...options);
    period.value = view.periods.includes(before) ? before : -1;
    period.parentNode.hidden = !view.periods.length;
    // The sign of a whole baseline means nothing.
    byId("beside").parentNode.hidden = view.scheme === "baseline";
    this.draw();
  }

  get marks() {
    return PICKS.map(([letter, , colour], side) => [letter, this.picked[side], colour]).filter((mark) => mark[1] >= 0);
  }

  draw() {
    byId("map-caption").textContent = this.showOn(this.maps, this.view, this.layer);
    this.showPicked(this.marks.filter(([, place]) => !isNaN(this.row(place).estimate)));
  }

  // Draws one layer of a view on a pair of maps, and returns its caption.
  showOn(maps, view, layer) {
    const { data, survey } = this;
    const signs = view.scheme !== "baseline" && byId("beside").value === "probability";
    const number = layer ? view.periods[layer - 1] : -1;
    const panels = [
      ["estimate", view.scheme, view.limits, this.titleOf(view, layer), view.unit],
      signs
        ? ["p_positive", "probability", [0, 1], tr("Evidence of the sign"), tr("probability of being above {none} (%)", { none: noEffect(view) })]
        : ["sd", "uncertainty", view.sdLimits, tr("Uncertainty"), view.ratio ? tr("standard deviation of its log") : tr("standard deviation")],
    ];
    const dots = survey && byId("points").checked ? survey.in(number).map(({ x, y }) => [x, y, "#1f2933aa"]) : [];
    panels.forEach(([column, scheme, limits, title, label], side) => {
      const colours = colourScale(data.schemes[scheme], limits, { ratio: view.ratio && column === "estimate" });
      const colourOf = (place) => {
        const value = this.value(column, place, layer, view);
        return isNaN(value) ? data.noData : colours.colour(value);
      };
      maps[side].show({ title, colours, label, colourOf }, { marks: this.marks, dots, radius: survey?.radius / 3 });
    });
    const gap = data.time?.empty.includes(number) && tr("This period has no data, so its values come from the others.");
    const notes = [layer ? view.captions.period : view.captions.average, gap, dots.length && tr("Dots mark the surveyed points.")];
    return notes.filter(Boolean).join(" ");
  }

  // Paper has no controls, so it gets the maps of every view: the chosen one as it is, and the others on average.
  drawForPaper() {
    const blocks = this.data.views.map((view) => {
      const maps = this.maps.map(() => new MapFigure(this.atlas, { width: 330 }));
      const caption = this.showOn(maps, view, view === this.view ? this.layer : 0);
      return html("div", {}, html("div", { class: "maps" }, ...maps.map((map) => map.figure)), html("p", { class: "caption" }, caption));
    });
    byId("paper").replaceChildren(...blocks);
  }

  showPicked(marks) {
    const { view, data } = this;
    const cells = (row) => [formatValue(row.estimate, row.sd, view.ratio), formatInterval(row, view.ratio), formatChance(row.p_positive)];
    const line = (id, tag, name, texts) =>
      html("tr", { id }, html(tag, {}, ...name), ...texts.map((text) => html(tag, { class: "gv-number" }, text)));
    const lines = marks.map(([letter, place]) => {
      const mark = html("span", { class: `mark ${letter.toLowerCase()}` }, letter);
      return line(`value-${letter.toLowerCase()}`, "td", [mark, " ", data.places[place]], cells(this.row(place)));
    });
    const hint = data.onAreas
      ? tr("Hover over the map for values. Click one area for its own, and a second for their contrast.")
      : tr("Hover over the map for values. Click one cell for its own, and a second for their contrast.");
    let [reading, caption] = [marks.length ? "" : hint, ""];
    if (marks.length === 2) {
      const contrast = this.contrast(marks[0][1], marks[1][1]);
      reading = tr("This map is too large for the report to hold its contrasts. In Python, fit.contrast gives them.");
      if (contrast) {
        lines.push(line("difference", "td", [view.ratio ? "A ÷ B" : "A − B"], cells(contrast)));
        reading = contrast.lower > 0 ? tr("A is clearly above B.") : contrast.upper < 0 ? tr("A is clearly below B.") : tr("The data do not settle which is higher.");
        caption = view.captions.contrast + (data.pattern ? " " + tr("On a map this large the interval is a close approximation.") : "");
      }
    }
    const head = html("thead", {}, line("headings", "th", [this.titleOf(view, this.layer)], [tr("estimate"), tr("95% interval"), tr("P(above {none})", { none: noEffect(view) })]));
    byId("values").replaceChildren(lines.length ? html("table", { class: "gv-table" }, head, html("tbody", {}, ...lines)) : "");
    byId("reading").textContent = reading;
    byId("contrast-caption").textContent = caption;
    byId("curve").replaceChildren(...(marks.length && view.periods.length ? this.curves(marks) : []));
  }

  curves(marks) {
    const { view, data, layer } = this;
    const series = marks.map(([, place, colour]) => {
      const columns = COLUMNS.map((name) => [name, view.periods.map((_, i) => this.value(name, place, i + 1))]);
      return { colour, ...Object.fromEntries(columns) };
    });
    const labels = view.periods.map((number) => data.time.labels[number]);
    const frame = { x: view.periods, labels, empty: data.time.empty, across: data.time.name, unit: view.unit, ratio: view.ratio };
    const chart = drawCurves({ ...frame, zero: view.scheme !== "baseline", marked: view.periods[layer - 1] }, series, byId("curve").clientWidth);
    return [chart, html("p", { class: "caption" }, tr("{title} over time.", { title: view.title }) + " " + curveKey(frame))];
  }

  pick(places) {
    this.picked = places;
    PICKS.forEach(([, id], side) => (byId(id).value = this.data.places[places[side]] ?? ""));
    byId("doubt").replaceChildren();
    this.draw();
    if (!places.includes(-1)) byId("reading").scrollIntoView({ block: "nearest" });
  }

  // The first click is A and later ones are B. Clicking either again lets go of it.
  toggle(place) {
    const [a, b] = this.picked;
    this.pick(place === a ? [b, -1] : place === b ? [a, -1] : a < 0 ? [place, b] : [a, place]);
  }

  zoomBy(factor) {
    const { atlas } = this;
    const last = this.picked.findLast((place) => place >= 0);
    atlas.zoom = Math.min(Math.max(atlas.zoom * factor, 1), 64);
    byId("maps").classList.toggle("zoomed", atlas.zoom > 1);
    atlas.lookAt(...(last === undefined || factor < 1 ? atlas.middle : atlas.centreOf(last)));
    this.draw();
  }

  watchInput(input, side) {
    const { atlas, data, search } = this;
    const choose = (place) => {
      if (place >= 0) atlas.lookAt(...atlas.centreOf(place));
      this.pick(this.picked.map((other, i) => (i === side ? place : other === place ? -1 : other)));
    };
    input.oninput = () => {
      const found = input.value.trim() ? search.containing(input.value).slice(0, 50) : [];
      byId("places").replaceChildren(...found.map((place) => html("option", { value: data.places[place] })));
    };
    input.onchange = () => {
      const typed = input.value.trim();
      const found = typed ? search.meant(typed) : [-1];
      choose(found.length === 1 ? found[0] : -1);
      if (found.length !== 1) {
        input.value = typed;
        byId("doubt").replaceChildren(...search.doubt(typed, found, choose));
      }
    };
  }

  watchPointer(map) {
    const { atlas } = this;
    let grip = null;
    map.canvas.onpointerdown = (event) => (grip = { x: event.clientX, y: event.clientY, middle: atlas.middle, moved: false });
    map.canvas.onpointerleave = () => (byId("tooltip").hidden = true);
    map.canvas.onpointermove = (event) => {
      if (grip && event.buttons && atlas.zoom > 1) {
        const [dx, dy] = [event.clientX - grip.x, event.clientY - grip.y];
        grip.moved ||= Math.hypot(dx, dy) > 4;
        atlas.lookAt(grip.middle[0] - dx / map.scale, grip.middle[1] - dy / map.scale);
        this.draw();
      }
      this.showTooltip(map.placeUnder(event), event);
    };
    map.canvas.onclick = (event) => {
      if (!grip?.moved && map.placeUnder(event) >= 0) this.toggle(map.placeUnder(event));
    };
  }

  showTooltip(place, event) {
    const tooltip = byId("tooltip");
    tooltip.hidden = place < 0;
    if (place < 0) return;
    const [row, { ratio }] = [this.row(place), this.view];
    const lines = isNaN(row.estimate)
      ? [tr("No estimate")]
      : [
          tr("Estimate: {value}", { value: formatValue(row.estimate, row.sd, ratio) }),
          tr("95% interval: {value}", { value: formatInterval(row, ratio) }),
          tr("Probability above {none}: {value}", { none: noEffect(this.view), value: formatChance(row.p_positive) }),
        ];
    tooltip.replaceChildren(html("strong", {}, this.data.places[place]), ...lines.map((text) => html("div", {}, text)));
    tooltip.style.left = `${Math.min(event.clientX + 14, document.documentElement.clientWidth - tooltip.offsetWidth - 4)}px`;
    tooltip.style.top = `${Math.min(event.clientY + 14, window.innerHeight - tooltip.offsetHeight - 4)}px`;
  }
}
