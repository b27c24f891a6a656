// Text from the data only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);

const data = JSON.parse(byId("data").textContent);

// A sentence in the report's language, with its placeholders filled. Its translation belongs in report_script.po.
const tr = (english, values = {}) => (data.words[english] ?? english).replace(/\{(\w+)\}/g, (_, name) => values[name]);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const unpacked = new WeakMap();

// The reverse of packing.py.
function unpack(packed) {
  if (!unpacked.has(packed)) {
    const text = atob(packed[1]);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    unpacked.set(packed, new { f4: Float32Array, u2: Uint16Array, u4: Uint32Array }[packed[0]](bytes.buffer));
  }
  return unpacked.get(packed);
}

// Three significant digits, or more where the sd is so small that three would hide it.
function formatNumber(value, sd = Math.abs(value)) {
  if (value === 0) return "0";
  const size = Math.floor(Math.log10(Math.abs(value)));
  const digits = Math.min(9, Math.max(3, sd > 0 ? size - Math.floor(Math.log10(sd)) + 2 : 3));
  const text = size >= digits - 1 && size < 12 ? value.toFixed(0) : value.toPrecision(digits);
  return text.replace("-", "−");
}

function formatChance(p) {
  if (p > 0.9995) return tr("over 99.9%");
  return p < 0.0005 ? tr("under 0.1%") : `${(100 * p).toFixed(1)}%`;
}

// A value with this sd, as text. With `ratio` both are logs, and it is the ratio that is given.
const formatValue = (value, sd, ratio) => (ratio ? formatNumber(Math.exp(value), Math.exp(value) * sd) : formatNumber(value, sd));

const formatInterval = (row, ratio) =>
  tr("{lower} to {upper}", { lower: formatValue(row.lower, row.sd, ratio), upper: formatValue(row.upper, row.sd, ratio) });

// As roundTicks, for an axis of logs that is labelled with ratios.
function ratioTicks(low, high, most) {
  if (high - low < Math.log(8)) {
    return roundTicks(Math.exp(low), Math.exp(high), most).map(([value, text]) => [Math.log(value), text]);
  }
  const decades = (high - low) / Math.LN10;
  const [multiples, stride] = [3 * decades <= most ? [1, 2, 5] : 2 * decades <= most ? [1, 3] : [1], Math.ceil(decades / most)];
  const ticks = [];
  for (let power = stride * Math.floor(low / Math.LN10 / stride); power * Math.LN10 <= high; power += stride) {
    for (const multiple of multiples) ticks.push([Math.log(multiple) + power * Math.LN10, String(Number(`${multiple}e${power}`))]);
  }
  return ticks.filter(([at]) => at >= low && at <= high);
}

// Round numbers between two limits, each with its label.
function roundTicks(low, high, most) {
  const decade = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = decade * [1, 2, 5, 10].find((multiple) => (high - low) / (decade * multiple) <= most + 1e-9);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high && ticks.length <= most; n++) {
    ticks.push([n * step, String(Number((n * step).toPrecision(12))).replace("-", "−")]);
  }
  return ticks;
}
