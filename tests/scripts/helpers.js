// Fixtures and assertions for the unit tests of the scripts' pure modules.
import assert from "node:assert/strict";
import { DEFAULT_STATE } from "../../templates/scripts/explorer/state.js";

/** Return the default explorer state with `settings` applied. */
export const createState = (settings) => ({ ...DEFAULT_STATE, ...settings });

/**
 * Create an entry of a model with 2 layers of 2 heads. Each of `spanSpecs` describes one span (a word,
 * punctuation mark or special token) as [text, kind, token labels, segment index].
 */
export function createEntry(spanSpecs, overrides = {}) {
  const [tokens, spans] = [[], []];
  for (const [text, kind, labels = [text], segment = 0] of spanSpecs) {
    spans.push({ text, name: text, kind, start: tokens.length, end: tokens.length + labels.length });
    tokens.push(...labels.map((label) => ({ label, segment, followsSpace: true })));
  }
  return {
    layers: 2,
    heads: 2,
    tokens,
    spans,
    attentionSinks: ["<s>", "</s>"],
    scoreScale: 0.5,
    ...overrides,
  };
}

/** An entry for a pair of texts, with six tokens in five spans: "beekeeper" has two tokens. */
export const PAIR_ENTRY = createEntry([
  ["<s>", "cls"],
  ["beekeeper", "word", ["bee", "keeper"]],
  [".", "punctuation"],
  ["[MASK]", "mask", ["<mask>"], 1],
  ["</s>", "sep", ["</s>"], 1],
]);

/** Create an explorer data source in which head N of every layer has the weights `weightsByHead[N]`. */
export const createSource = (entry, weightsByHead, norms = []) => ({
  entry,
  getWeights: ({ head }) => ({
    getWeight: (from, to) => weightsByHead[head][from][to],
    getValueNorm: (token) => norms[token],
  }),
});

/** Return the values of a matrix as an array of rows. */
export const getMatrixValues = ({ rows, columns, getValue }) =>
  rows.map((_, rowIndex) => columns.map((_, columnIndex) => getValue(rowIndex, columnIndex)));

/** Assert that two numbers, or nested arrays of numbers, are equal when rounded to five decimals. */
export function assertClose(actual, expected) {
  const roundValues = (value) => (Array.isArray(value) ? value.map(roundValues) : Number(value.toFixed(5)));
  assert.deepEqual(roundValues(actual), roundValues(expected));
}
