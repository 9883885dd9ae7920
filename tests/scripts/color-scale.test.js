import assert from "node:assert/strict";
import { test } from "node:test";
import {
  createDifferenceSource,
  createDifferenceMatrixBuilder,
} from "../../templates/scripts/comparison/difference.js";
import { buildSearchOverlay } from "../../templates/scripts/explorer/components/find-panel.js";
import { createEntry, createSource, createState } from "./helpers.js";

test("the search overlay has pale tiles for a link that is weak in every head", () => {
  const results = [0.004, 0.001].map((weight, head) => ({ head: { layer: 0, head }, weight }));
  const [tile] = buildSearchOverlay(results, results, "a → b").cells;
  assert.equal(tile.text, "");
  assert.ok(tile.shade < 0.03);
});

test("the contrast option does not amplify a difference caused by rounding", () => {
  const entry = createEntry([
    ["a", "word"],
    ["b", "word"],
  ]);
  const sources = [0, 1e-5].map((noise) =>
    createSource(entry, [
      [
        [0.5 + noise, 0.5 - noise],
        [0.5, 0.5],
      ],
    ]),
  );
  const pairs = [
    [0, 0],
    [1, 1],
  ];
  const [source, builder] = [
    createDifferenceSource(sources, pairs),
    createDifferenceMatrixBuilder(sources, pairs),
  ];
  const state = createState({ contrast: true });
  const matrix = builder.buildMatrix(source, state, builder.buildAxes(source.entry, state));
  assert.ok(matrix.maxValue > 0 && matrix.getIntensity(matrix.maxValue) < 0.05);
});
