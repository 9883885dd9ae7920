// Maps an explorer's selection from one version of a sentence to an edited version.
import { findItemIndex } from "../explorer/axes.js";
import { parseLinks, serializeLinks } from "../explorer/selection.js";

/** @import { ExplorerState } from "../explorer/state.js" */
/** @import { TokenSpan } from "../sources/source.js" */

/**
 * Return, for each of `oldWords`, its index in `newWords` by longest common subsequence, or -1.
 * @param {string[]} oldWords
 * @param {string[]} newWords
 */
function alignWords(oldWords, newWords) {
  const lcsLengths = Array.from({ length: oldWords.length + 1 }, () => new Uint16Array(newWords.length + 1));
  for (let oldIndex = oldWords.length - 1; oldIndex >= 0; oldIndex--) {
    for (let newIndex = newWords.length - 1; newIndex >= 0; newIndex--) {
      const skipLength = Math.max(lcsLengths[oldIndex + 1][newIndex], lcsLengths[oldIndex][newIndex + 1]);
      lcsLengths[oldIndex][newIndex] =
        oldWords[oldIndex] === newWords[newIndex] ? lcsLengths[oldIndex + 1][newIndex + 1] + 1 : skipLength;
    }
  }
  const newIndices = oldWords.map(() => -1);
  for (let [oldIndex, newIndex] = [0, 0]; oldIndex < oldWords.length && newIndex < newWords.length;) {
    if (oldWords[oldIndex] === newWords[newIndex]) newIndices[oldIndex++] = newIndex++;
    else if (lcsLengths[oldIndex + 1][newIndex] >= lcsLengths[oldIndex][newIndex + 1]) oldIndex++;
    else newIndex++;
  }
  return newIndices;
}

/**
 * Return, for each of `oldSpans`, its index in `newSpans`, or -1 if it was removed or is ambiguous.
 * It is ambiguous if forward and backward alignment disagree, as when "the hen" is inserted before "the fox".
 * @param {TokenSpan[]} oldSpans
 * @param {TokenSpan[]} newSpans
 */
function mapSpanIndices(oldSpans, newSpans) {
  const [oldWords, newWords] = [oldSpans, newSpans].map((spans) =>
    spans.map((span) => span.text.toLowerCase()),
  );
  const backwardIndices = alignWords(oldWords.toReversed(), newWords.toReversed()).toReversed();
  return alignWords(oldWords, newWords).map((newIndex, oldIndex) =>
    backwardIndices[oldIndex] >= 0 && newIndex === newWords.length - 1 - backwardIndices[oldIndex]
      ? newIndex
      : -1,
  );
}

/**
 * Return `state` with its selected tokens and links mapped from `oldSpans` to `newSpans`. A token or link
 * that has no counterpart is deselected.
 * @param {ExplorerState} state
 * @param {TokenSpan[]} oldSpans
 * @param {TokenSpan[]} newSpans
 * @returns {ExplorerState}
 */
export function remapSelection(state, oldSpans, newSpans) {
  const newIndices = mapSpanIndices(oldSpans, newSpans);
  /** @param {number} oldIndex */
  const mapSpanIndex = (oldIndex) => newIndices[oldIndex] ?? -1;
  /** @param {number} position */
  const mapPosition = (position) => {
    const oldIndex = findItemIndex(oldSpans, position);
    const newSpan = newSpans[mapSpanIndex(oldIndex)];
    return newSpan ? Math.min(newSpan.start + position - oldSpans[oldIndex].start, newSpan.end - 1) : -1;
  };
  const cells = parseLinks({ spans: oldSpans }, state.cells)
    .map((link) => link.map(mapSpanIndex))
    .filter((link) => !link.includes(-1));
  const from = mapSpanIndex(state.from);
  return {
    ...state,
    cells: serializeLinks(cells),
    from: state.to < 0 || mapSpanIndex(state.to) >= 0 ? from : -1,
    to: from < 0 ? -1 : mapSpanIndex(state.to),
    token: mapPosition(state.token),
    other: mapPosition(state.token) < 0 ? -1 : mapPosition(state.other),
  };
}
