// Text from the data only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);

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
  if (p > 0.9995) return "over 99.9%";
  return p < 0.0005 ? "under 0.1%" : `${(100 * p).toFixed(1)}%`;
}

const formatInterval = (row) => `${formatNumber(row.lower, row.sd)} to ${formatNumber(row.upper, row.sd)}`;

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
