// Number formatting that matches generator/utils/formatting.py. tests/scripts/number-formats.json tests both.

const MAX_DECIMAL_COUNT = 8;
// The weight thresholds that decide a link's verdict. They must match generator/claims/link_scoring.py.
const LINK_THRESHOLDS = [0.05, 0.1, 0.2];
// A smaller positive weight prints as "<0.001". This must match generator/claims/link_messages.py.
const MIN_PRINTED_WEIGHT = 0.001;

/**
 * Format `fraction` as a percentage. Only 0 prints as 0%, and only 1 as 100%.
 * @param {number} fraction
 */
export function formatPercent(fraction, decimalCount = 1) {
  const formatValue = (/** @type {number} */ value) => `${(100 * value).toFixed(decimalCount)}%`;
  const resolution = 1 / 10 ** (decimalCount + 2);
  if (fraction > 0 && fraction < resolution) return `under ${formatValue(resolution)}`;
  if (fraction < 1 && fraction > 1 - resolution) return `over ${formatValue(1 - resolution)}`;
  return formatValue(fraction);
}

/**
 * Format a softmax or sigmoid output as a percentage. It never prints as 0% or 100%, because such an output
 * is 0 or 1 only through floating-point rounding.
 * @param {number} probability
 */
export function formatProbability(probability) {
  if (probability >= 0.001 && probability <= 0.999) return formatPercent(probability);
  return formatPercent(Math.min(Math.max(probability, 1e-9), 1 - 1e-9), 3);
}

/**
 * Format `weight` with two decimals, or more if it would otherwise round up to one of `LINK_THRESHOLDS`.
 * A positive weight never prints as zero: it gets a third decimal, or prints as the bound "<0.001".
 * @param {number} weight
 */
export function formatLinkWeight(weight) {
  if (weight > 0 && weight < MIN_PRINTED_WEIGHT) return `<${MIN_PRINTED_WEIGHT}`;
  const threshold = LINK_THRESHOLDS.find((limit) => weight < limit) ?? Infinity;
  let decimalCount = weight > 0 && weight < 0.005 ? 3 : 2;
  while (decimalCount < MAX_DECIMAL_COUNT && Number(weight.toFixed(decimalCount)) >= threshold)
    decimalCount++;
  return weight.toFixed(decimalCount);
}
