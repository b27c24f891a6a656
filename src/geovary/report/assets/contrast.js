// The contrast a less b, whose estimate is known, from what contrasts.py packed.
function contrastOf(packed, pattern, a, b, estimate) {
  if (packed.sd) {
    const [high, low] = [Math.max(a, b), Math.min(a, b)];
    const [sd, lower, upper, p] = ["sd", "lower", "upper", "p_positive"].map(
      (name) => unpack(packed[name])[(high * (high - 1)) / 2 + low],
    );
    if (a > b) return { estimate, sd, lower, upper, p_positive: p };
    return { estimate, sd, lower: -upper, upper: -lower, p_positive: 1 - p };
  }
  const sd = Math.sqrt(contrastVariance(packed, pattern, a, b));
  const [lower, upper] = [estimate - 1.959964 * sd, estimate + 1.959964 * sd];
  return { estimate, sd, lower, upper, p_positive: sd > 0 ? normalBelow(estimate / sd) : 0.5 };
}

// Substitutes each place's regression on the later ones, as completion.py defines it.
function contrastVariance(packed, pattern, a, b) {
  const [rank, starts, later] = [pattern.rank, pattern.starts, pattern.later].map(unpack);
  const [weights, sds, loadings] = [packed.weights, packed.sds, packed.loadings].map(unpack);
  const share = new Float64Array(sds.length);
  [share[rank[a]], share[rank[b]]] = [1, -1];
  let variance = 0;
  for (let i = 0; i < sds.length; i++) {
    if (share[i] === 0) continue;
    variance += (share[i] * sds[i]) ** 2;
    for (let k = starts[i]; k < starts[i + 1]; k++) share[later[k]] += share[i] * weights[k];
  }
  const count = loadings.length / sds.length;
  for (let k = 0; k < count; k++) variance += (loadings[rank[a] * count + k] - loadings[rank[b] * count + k]) ** 2;
  return variance;
}

// The standard normal distribution function, by its series, whose terms all have one sign.
function normalBelow(z) {
  if (Math.abs(z) > 7) return z > 0 ? 1 : 0;
  let [term, sum] = [z, z];
  for (let n = 3; n < 300; n += 2) sum += term *= (z * z) / n;
  return 0.5 + (sum * Math.exp((-z * z) / 2)) / Math.sqrt(2 * Math.PI);
}
