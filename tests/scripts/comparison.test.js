import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { alignSpans, computeHeadDivergence } from "../../templates/scripts/comparison/alignment.js";
import {
  createDifferenceSource,
  createDifferenceMatrixBuilder,
} from "../../templates/scripts/comparison/difference.js";
import { mapTokenPosition } from "../../templates/scripts/comparison/token-mapping.js";
import { getLabels } from "../../templates/scripts/explorer/axes.js";
import { buildEffectsOverlay } from "../../templates/scripts/explorer/ablation-effects.js";
import { getFocusWeights } from "../../templates/scripts/explorer/focus-weights.js";
import { computeMaskPaths } from "../../templates/scripts/explorer/causal-mask.js";
import { range } from "../../templates/scripts/shared/utils.js";
import { assertClose, createEntry, createSource, createState, getMatrixValues } from "./helpers.js";

const { cases, causalMasks: maskCases } = JSON.parse(
  readFileSync(new URL("comparisons.json", import.meta.url)),
);

function buildDifferenceMatrix(sources, pairs, settings) {
  const [source, builder, state] = [
    createDifferenceSource(sources, pairs),
    createDifferenceMatrixBuilder(sources, pairs),
    createState(settings),
  ];
  return builder.buildMatrix(source, state, builder.buildAxes(source.entry, state));
}

for (const { name, spans, weights, pairs, change: expectedDivergence, ...expected } of cases) {
  test(`alignment, divergence and difference match the case shared with Python: ${name}`, () => {
    const entries = spans.map((side) =>
      createEntry(side.map(([text, kind, start, end]) => [text, kind, Array(end - start).fill(text)])),
    );
    const sources = entries.map((entry, side) => createSource(entry, [weights[side]]));
    assert.deepEqual(alignSpans(entries[0].spans, entries[1].spans), pairs);
    assertClose(computeHeadDivergence(sources, pairs, { layer: 0, head: 0 }), expectedDivergence);
    assertClose(getMatrixValues(buildDifferenceMatrix(sources, pairs)), expected.difference);
  });
}

test("computeMaskPaths matches the cases shared with Python", () => {
  for (const { visibleCounts, columns, area, hatching } of maskCases) {
    const axes = {
      isCausal: true,
      rows: visibleCounts.map((end) => ({ end })),
      columns: range(columns).map((start) => ({ start })),
    };
    assert.deepEqual(computeMaskPaths(axes), { area, hatching });
  }
});

test("the difference with a causal model treats masked weights as 0 and omits its hidden sink", () => {
  const words = ["a", "b", "c"].map((word) => [word, "word"]);
  const sources = [
    createSource(createEntry(words), [range(3).map(() => [0.5, 0.25, 0.25])]),
    createSource(createEntry(words, { isCausal: true }), [
      [
        [1, 0, 0],
        [0.5, 0.5, 0],
        [0.2, 0.2, 0.6],
      ],
    ]),
  ];
  const pairs = range(3).map((index) => [index, index]);
  assert.equal(
    getFocusWeights(buildDifferenceMatrix(sources, pairs), { token: 1, side: "row", other: 2 }).caption,
    "“b” to “c”: 0.250 in the first, unseen in the second, so −0.250.",
  );
  // `nospecial` hides the first token only in the causal model, so the difference omits that word.
  const filteredMatrix = buildDifferenceMatrix(sources, pairs, { nospecial: true });
  assert.deepEqual(getLabels(filteredMatrix.rows), ["b", "c"]);
  assertClose(getMatrixValues(filteredMatrix), [
    [0.75, -0.25],
    [0, 0.5],
  ]);
});

test("mapTokenPosition retains the offset in a word only if both words have the same token count", () => {
  const createAlignedSpans = (pairedSpanIndices, ...tokenCounts) => ({
    pairedSpanIndices,
    spans: createEntry(tokenCounts.map((tokenCount) => ["w", "word", Array(tokenCount).fill("t")])).spans,
  });
  const [first, second] = [createAlignedSpans([0, 2], 2, 1, 2), createAlignedSpans([1, 2], 1, 2, 3)];
  assert.deepEqual(
    [-1, 0, 1, 2, 3, 4].map((token) => mapTokenPosition(first, second, token)),
    [-1, 1, 2, -1, 3, 3],
  );
});

test("the effects overlay formats a log ratio as a number, not a percentage", () => {
  const { cells, caption } = buildEffectsOverlay(
    { layers: 1, heads: 3 },
    {
      scale: "log ratio",
      value: 0.5,
      fullScale: 1.8,
      measured: { L1H1: 0.8, L1H2: -0.001, L1H3: -1.3 },
      messages: { caption: "", measured: "To " },
    },
  );
  assert.deepEqual(
    cells.map(({ text, title }) => `${text} ${title}`),
    ["+.3 To 0.80.", "−.5 To 0.00.", "−1.8 To −1.30."],
  );
  assert.equal(caption, "");
});
