// The contrast a less b, whose estimate is known, from what pair_contrasts.py packed.
function contrastOf(packed, pattern, a, b, estimate) {
  if (packed.sd) {
    const [high, low] = [Math.max(a, b), Math.min(a, b)];
    const [sd, lower, upper, p] = ["sd", "lower", "upper", "p_positive"].map(
      (name) => unpack(packed[name])[(high * (high - 1)) / 2 + low],
    );
    if (a > b) return { estimate, sd, lower, upper, p_positive: p };
    return { estimate, sd, lower: -upper, upper: -lower, p_positive: 1 - p };
  }
  const [i, j] = [unpack(pattern.rank)[a], unpack(pattern.rank)[b]];
  const loadings = unpack(packed.loadings);
  const width = loadings.length / unpack(pattern.rank).length;
  const gaps = Array.from({ length: width }, (_, k) => loadings[i * width + k] - loadings[j * width + k]);
  const within = packed.factors.map((factor) => contrastVariance(factor, pattern, i, j));
  const parts = packed.mixture.map(({ weight, group, scale, steps }) => {
    // A direction with no step has a normal error.
    const variance = scale ** 2 * within[group] + sum(gaps.slice(steps.length).map((gap) => gap ** 2));
    return { weight, shift: sum(steps.map((step, k) => step * gaps[k])), sd: Math.sqrt(variance) || 1e-150 };
  });
  const sd = Math.sqrt(sum(parts.map((part) => part.weight * (part.sd ** 2 + part.shift ** 2))));
  const below = (value) => sum(parts.map((part) => part.weight * normalBelow((value - estimate - part.shift) / part.sd)));
  const quantile = (probability) => {
    let value = estimate;
    for (let step = 4 * sd; step > 1e-7 * sd; step /= 2) value += below(value) < probability ? step : -step;
    return value;
  };
  return { estimate, sd, lower: quantile(0.025), upper: quantile(0.975), p_positive: 1 - below(0) };
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

// Substitutes each place's regression on the later ones, as covariance_completion.py defines it.
function contrastVariance(factor, pattern, first, second) {
  const [starts, later, weights, sds] = [pattern.starts, pattern.later, factor.weights, factor.sds].map(unpack);
  const share = new Float64Array(sds.length);
  [share[first], share[second]] = [1, -1];
  let variance = 0;
  for (let i = 0; i < sds.length; i++) {
    if (share[i] === 0) continue;
    variance += (share[i] * sds[i]) ** 2;
    for (let k = starts[i]; k < starts[i + 1]; k++) share[later[k]] += share[i] * weights[k];
  }
  return variance;
}

// The standard normal distribution function, by its series, whose terms all have one sign.
function normalBelow(z) {
  if (Math.abs(z) > 7) return z > 0 ? 1 : 0;
  let [term, series] = [z, z];
  for (let n = 3; n < 300; n += 2) series += term *= (z * z) / n;
  return 0.5 + (series * Math.exp((-z * z) / 2)) / Math.sqrt(2 * Math.PI);
}
