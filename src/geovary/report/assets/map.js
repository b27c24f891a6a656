// The outlines of the places, and the window on them that both maps share.
class Atlas {
  constructor(shapes) {
    const [points, rings, starts] = [shapes.points, shapes.rings, shapes.starts].map(unpack);
    [this.width, this.height] = shapes.size;
    this.centres = unpack(shapes.centres);
    [this.step, this.unit] = [shapes.step, shapes.unit];
    this.paths = [];
    this.boxes = [];
    for (let place = 0; place + 1 < starts.length; place++) {
      const path = new Path2D();
      const box = [Infinity, Infinity, -Infinity, -Infinity];
      for (let ring = starts[place]; ring < starts[place + 1]; ring++) {
        for (let i = rings[ring]; i < rings[ring + 1]; i++) {
          const [x, y] = [points[2 * i], points[2 * i + 1]];
          if (i === rings[ring]) path.moveTo(x, y);
          else path.lineTo(x, y);
          box[0] = Math.min(box[0], x);
          box[1] = Math.min(box[1], y);
          box[2] = Math.max(box[2], x);
          box[3] = Math.max(box[3], y);
        }
      }
      this.paths.push(path);
      this.boxes.push(box);
    }
    this.probe = html("canvas").getContext("2d");
    this.zoom = 1;
    this.lookAt(0, 0);
  }

  placeAt(x, y) {
    return this.boxes.findLastIndex(
      (box, place) =>
        x >= box[0] && y >= box[1] && x <= box[2] && y <= box[3] &&
        this.probe.isPointInPath(this.paths[place], x, y, "evenodd"),
    );
  }

  // Borders take longer to draw than colours, and change only with the window.
  borders({ width, height }, ratio, transform) {
    const key = String([width, height, transform]);
    if (this.drawn?.key !== key) {
      this.drawn = { key, canvas: html("canvas", { width, height }) };
      const context = this.drawn.canvas.getContext("2d");
      context.setTransform(...transform.map((value) => ratio * value));
      const lineWidth = Math.min(0.6, (5 * this.zoom) / Math.sqrt(this.paths.length)) / transform[0];
      Object.assign(context, { lineJoin: "round", strokeStyle: "#666", lineWidth });
      for (const path of this.paths) context.stroke(path);
    }
    return this.drawn.canvas;
  }

  centreOf = (place) => [this.centres[2 * place], this.centres[2 * place + 1]];

  lookAt(x, y) {
    const within = (value, size) => Math.min(Math.max(value, size / 2 / this.zoom), size - size / 2 / this.zoom);
    this.middle = [within(x, this.width), within(y, this.height)];
  }
}

// One map. With a `width` it is drawn for paper, and otherwise as wide as the page lays it out.
class MapCanvas {
  constructor(canvas, atlas, width) {
    Object.assign(this, { canvas, atlas, paperWidth: width });
  }

  // In CSS pixels. On a screen it leaves room for the controls above and the contrast below.
  get size() {
    const width = this.paperWidth ?? this.canvas.clientWidth;
    const most = this.paperWidth ? 340 : Math.min(480, innerHeight - 360);
    return [width, Math.round(Math.max(Math.min((width * this.atlas.height) / this.atlas.width, most), 220))];
  }

  get scale() {
    const [{ atlas }, [width, height]] = [this, this.size];
    return atlas.zoom * Math.min((width - 8) / atlas.width, (height - 8) / atlas.height);
  }

  toScreen(x, y) {
    const [{ atlas, scale }, [width, height]] = [this, this.size];
    return [(x - atlas.middle[0]) * scale + width / 2, (y - atlas.middle[1]) * scale + height / 2];
  }

  placeUnder(event) {
    const frame = this.canvas.getBoundingClientRect();
    const [x, y] = this.toScreen(0, 0);
    return this.atlas.placeAt((event.clientX - frame.left - x) / this.scale, (event.clientY - frame.top - y) / this.scale);
  }

  // marks: a letter, a place and a colour for each place to outline. dots: x, y and a colour for each point.
  draw(colourOf, { marks = [], dots = [], radius = 1, borders = true }) {
    const [{ canvas, atlas }, [width, height]] = [this, this.size];
    if (!width) return; // in a hidden frame; showing it fires a resize
    const ratio = this.paperWidth ? 3 : window.devicePixelRatio;
    [canvas.width, canvas.height] = [width * ratio, height * ratio];
    const [context, scale, [x, y]] = [canvas.getContext("2d"), this.scale, this.toScreen(0, 0)];
    context.setTransform(ratio * scale, 0, 0, ratio * scale, ratio * x, ratio * y);
    context.lineJoin = "round";
    atlas.paths.forEach((path, place) => {
      context.fillStyle = colourOf(place);
      context.fill(path, "evenodd");
    });
    if (borders) {
      context.save();
      context.resetTransform();
      context.drawImage(atlas.borders(canvas, ratio, [scale, 0, 0, scale, x, y]), 0, 0);
      context.restore();
    }
    for (const [east, down, colour] of dots) {
      context.fillStyle = colour;
      context.beginPath();
      context.arc(east, down, radius / scale, 0, 2 * Math.PI);
      context.fill();
    }
    for (const [, place, colour] of marks) {
      for (const [style, width] of [["#fff", 4], [colour, 2]]) {
        Object.assign(context, { strokeStyle: style, lineWidth: width / scale });
        context.stroke(atlas.paths[place]);
      }
    }
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    Object.assign(context, { font: "bold 14px sans-serif", textAlign: "center", textBaseline: "middle", strokeStyle: "#fff", lineWidth: 3 });
    for (const [letter, place, colour] of marks) {
      const at = this.toScreen(...atlas.centreOf(place));
      context.fillStyle = colour;
      context.strokeText(letter, ...at);
      context.fillText(letter, ...at);
    }
  }

  // A bar of a round length. Its width is a share of the map's, so it stays true when the page is scaled to paper.
  scaleBar() {
    const across = (this.size[0] / this.scale) * this.atlas.step;
    if (!this.atlas.unit || !(across > 0)) return [];
    const [length, text] = roundTicks(0, across, 10)[1];
    return [html("i", { style: `width: ${(100 * length) / across}%` }), `${text} ${this.atlas.unit}`];
  }
}

// A map in its figure, which has a title above, and a scale and a legend below.
class MapFigure extends MapCanvas {
  constructor(atlas, { id, width } = {}) {
    super(html("canvas", { role: "img", ...(id && { id }) }), atlas, width);
    [this.title, this.bar, this.legend] = [html("h3"), html("div", { class: "scale" }), html("div", { class: "legend" })];
    this.figure = html("figure", {}, this.title, this.canvas, this.bar, this.legend);
  }

  show({ title, colours, label, colourOf }, layers) {
    this.title.textContent = this.canvas.ariaLabel = title;
    this.draw(colourOf, layers);
    this.bar.replaceChildren(...this.scaleBar());
    drawLegend(this.legend, colours, label);
  }
}

// From a value to its colour, and the legend that explains it. A scheme is as in palette.py.
function colourScale({ colours, cuts }, [low, high], { spell = (cut) => String(100 * cut), ratio = false } = {}) {
  const count = colours.length;
  if (cuts.length) {
    return {
      colour: (value) => colours[cuts.slice(1, -1).filter((cut) => value >= cut).length],
      stops: colours.map((colour, i) => `${colour} ${(100 * i) / count}% ${(100 * (i + 1)) / count}%`),
      ticks: cuts.slice(1, -1).map((cut, i) => [(i + 1) / count, spell(cut)]),
    };
  }
  const channels = colours.map((colour) => [1, 3, 5].map((i) => parseInt(colour.slice(i, i + 2), 16)));
  const ramp = Array.from({ length: 255 }, (_, step) => {
    const along = (step / 254) * (count - 1);
    const i = Math.min(Math.floor(along), count - 2);
    return `rgb(${channels[i].map((from, c) => Math.round(from + (along - i) * (channels[i + 1][c] - from)))})`;
  });
  const share = (value) => (value - low) / (high - low);
  return {
    colour: (value) => ramp[Math.round(254 * Math.min(Math.max(share(value), 0), 1))],
    stops: colours,
    ticks: (ratio ? ratioTicks : roundTicks)(low, high, 6).map(([value, text]) => [share(value), text]),
  };
}

function drawLegend(node, { stops, ticks }, label) {
  node.replaceChildren(
    html("div", { class: "ramp", style: `background: linear-gradient(to right, ${stops})` }),
    html("div", { class: "ticks" }, ...ticks.map(([at, text]) => html("span", { style: `left: ${100 * at}%` }, text))),
    label,
  );
}
