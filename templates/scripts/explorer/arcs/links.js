// Chooses which of a head's links are drawn as arcs.
import { range } from "../../shared/utils.js";
import { canAttend, getLinkRegions, isAttentionSink } from "../axes.js";
import { getFocusedIndices } from "../matrix.js";

/** @import { AxisItem, IndexRange } from "../axes.js" */
/** @import { Matrix } from "../matrix.js" */
/** @import { Focus, Link } from "../selection.js" */
/** @import { ViewModel } from "../view-model.js" */

/**
 * One arc. Each end is one displayed token or merged word or, if `mark` is set, all the tokens of a word.
 * @typedef {object} ArcLink
 * @property {AxisItem[]} from
 * @property {AxisItem[]} to
 * @property {number} weight
 * @property {"noted" | "selected"} [mark] the CSS class of a link that a note claims, or that the user
 *   selected
 */

// `MIN_ARC_WEIGHT` and `MIN_ARC_LIMIT` must match generator/site/graphics/arcs.py.
export const MIN_ARC_WEIGHT = 0.05;
/**
 * A view draws at most one arc per displayed token or merged word, or this many if that is more. Arcs for
 * links that a note claims or that the user selected do not count toward the limit.
 */
const MIN_ARC_LIMIT = 12;

/** @param {IndexRange} indexRange */
const listIndices = ([start, length]) => range(length).map((offset) => start + offset);

/**
 * Return an arc for each of `links` that is visible and not causally masked. The arc joins whole words,
 * because the build also evaluates a claimed link on whole words.
 * @param {Matrix} matrix
 * @param {Link[]} links
 * @param {ArcLink["mark"]} mark
 * @returns {ArcLink[]}
 */
const buildMarkedArcs = (matrix, links, mark) =>
  getLinkRegions(matrix, links).flatMap(({ rowRange, columnRange }) => {
    const [rowIndices, columnIndices] = [listIndices(rowRange), listIndices(columnRange)];
    const from = rowIndices.map((index) => matrix.rows[index]);
    const to = columnIndices.map((index) => matrix.columns[index]);
    if (!canAttend(matrix, from[from.length - 1], to[0])) return [];
    const values = rowIndices.flatMap((row) => columnIndices.map((column) => matrix.getValue(row, column)));
    return [{ from, to, weight: values.reduce((sum, value) => sum + value) / from.length, mark }];
  });

/**
 * Return the arcs to draw, from back to front: the strongest links, and then the claimed and selected ones.
 * With a focused token, only its links are considered. Without one, links of attention sinks are omitted.
 * @param {ViewModel} viewModel
 * @param {Focus | null} focus
 * @returns {{ links: ArcLink[], isTruncated: boolean }} `isTruncated` is true if the arc limit was exceeded
 */
export function selectArcLinks({ matrix, claimedLinks, selectedLinks }, focus) {
  const { rows, columns, visibleItems, getValue } = matrix;
  const { rowIndices, columnIndices, isFocused } = getFocusedIndices(matrix, focus);
  const markedArcs = [
    ...buildMarkedArcs(matrix, claimedLinks, "noted"),
    ...buildMarkedArcs(matrix, selectedLinks, "selected"),
  ].filter(
    ({ from, to }) =>
      rowIndices.some((index) => from.includes(rows[index])) &&
      columnIndices.some((index) => to.includes(columns[index])),
  );
  const unmarkedArcs = [];
  for (const rowIndex of rowIndices) {
    for (const columnIndex of columnIndices) {
      const [from, to, weight] = [rows[rowIndex], columns[columnIndex], getValue(rowIndex, columnIndex)];
      if (weight < MIN_ARC_WEIGHT) continue;
      if (!isFocused && (isAttentionSink(matrix, from) || isAttentionSink(matrix, to))) continue;
      if (markedArcs.some((arc) => arc.from.includes(from) && arc.to.includes(to))) continue;
      unmarkedArcs.push({ from: [from], to: [to], weight });
    }
  }
  const arcLimit = Math.max(MIN_ARC_LIMIT, visibleItems.length);
  const strongestArcs = unmarkedArcs.sort((a, b) => a.weight - b.weight).slice(-arcLimit);
  return { links: [...strongestArcs, ...markedArcs], isTruncated: unmarkedArcs.length > arcLimit };
}

/**
 * Return the total weight on attention sinks, averaged over the rows that are not sinks themselves.
 * @param {Matrix} matrix
 */
export function computeSinkFraction(matrix) {
  const { rows, columns, getValue } = matrix;
  const textRows = range(rows.length).filter((index) => !isAttentionSink(matrix, rows[index]));
  const sinkColumns = range(columns.length).filter((index) => isAttentionSink(matrix, columns[index]));
  const values = textRows.flatMap((row) => sinkColumns.map((column) => getValue(row, column)));
  return values.reduce((sum, value) => sum + value / textRows.length, 0);
}
