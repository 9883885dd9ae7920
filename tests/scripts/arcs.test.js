import assert from "node:assert/strict";
import { test } from "node:test";
import { selectArcLinks, computeSinkFraction } from "../../templates/scripts/explorer/arcs/links.js";
import {
  BASELINE_OFFSETS,
  computeArcGeometry,
  layOutSentence,
} from "../../templates/scripts/explorer/arcs/layout.js";
import { getLabels } from "../../templates/scripts/explorer/axes.js";
import { buildMatrix } from "../../templates/scripts/explorer/matrix.js";
import { buildViewModel } from "../../templates/scripts/explorer/view-model.js";
import { PAIR_ENTRY, assertClose, createSource, createState } from "./helpers.js";

// Every query has these weights, for the key tokens <s>, bee, keeper, ".", <mask> and </s>.
const ROW = [0.1, 0.03, 0.01, 0.02, 0.44, 0.4];
const SOURCE = createSource(PAIR_ENTRY, [ROW.map(() => ROW)]);

function createViewModel(settings, claimedLinks = []) {
  const state = createState(settings);
  return buildViewModel(SOURCE, state, buildMatrix(SOURCE, state), { L1H1: claimedLinks });
}

const formatLinks = ({ links }) => links.map(({ from, to }) => `${getLabels(from)}>${getLabels(to)}`);

test("selectArcLinks omits special tokens, except in the links of the focused token", () => {
  const viewModel = createViewModel({});
  assert.deepEqual(formatLinks(selectArcLinks(viewModel, null)), [
    "bee><mask>",
    "keeper><mask>",
    ".><mask>",
    "<mask>><mask>",
  ]);
  assert.deepEqual(formatLinks(selectArcLinks(viewModel, { token: 1, side: "row" })), [
    "bee><s>",
    "bee></s>",
    "bee><mask>",
  ]);
  assertClose(computeSinkFraction(viewModel.matrix), 0.5);
});

test("a claimed link of any weight replaces its tokens' arcs with one arc between whole words", () => {
  const viewModel = createViewModel({}, [
    [3, 1],
    [1, 3],
  ]);
  const selection = selectArcLinks(viewModel, null);
  assert.deepEqual(formatLinks(selection), [
    ".><mask>",
    "<mask>><mask>",
    "<mask>>bee,keeper",
    "bee,keeper><mask>",
  ]);
  assertClose(
    selection.links.slice(2).map((link) => link.weight),
    [0.04, 0.44],
  );
});

const createWords = (count) =>
  Array.from({ length: count }, (_, index) => ({ label: "w".repeat(1 + (index % 9)), followsSpace: true }));
const layOutWords = (items, width) =>
  layOutSentence(items, (_, label) => label.length / 2, { width, height: 400 });

test("layOutSentence fits the width without overlapping words, at a font size of at least 14", () => {
  for (const count of [1, 5, 12, 17, 40, 512]) {
    for (const width of [272, 343, 672]) {
      const layout = layOutWords(createWords(count), width);
      const boxes = [...layout.wordBoxes.values()];
      assert.ok(layout.fontSize >= 14 && layout.width <= width);
      boxes.slice(1).forEach((box, index) => {
        const previousBox = boxes[index];
        assert.ok(box.baseline > previousBox.baseline || box.left >= previousBox.left + previousBox.width);
      });
    }
  }
});

test("an arrowhead is centered on the target word and points toward it", () => {
  const layout = layOutWords(createWords(20), 343);
  for (const from of layout.wordBoxes.values()) {
    for (const to of layout.wordBoxes.values()) {
      const { arrowBase, arrowHeight, labelPoint } = computeArcGeometry(
        layout,
        from,
        to,
        BASELINE_OFFSETS.word,
      );
      assert.ok(Math.abs(arrowBase[0] - to.left - to.width / 2) <= (from === to ? 7 : 0));
      assert.equal(Math.sign(arrowHeight), Math.sign(to.baseline - arrowBase[1]));
      assert.ok(labelPoint[1] > 0);
    }
  }
});
