// Maps token positions between the texts of a comparison, using the word pairs from `alignSpans`.
import { findItemIndex } from "../explorer/axes.js";

/** @import { TokenSpan } from "../sources/source.js" */

/**
 * One explorer's spans and, for each pair of corresponding spans from `alignSpans`, the index in `spans` of
 * this explorer's member of the pair.
 * @typedef {{ spans: TokenSpan[], pairedSpanIndices: number[] }} AlignedSpans
 */

/**
 * Return the token position in `to` that corresponds to `position` in `from`, or -1 if its word is unpaired.
 * The offset within the word is retained if both words have the same token count, and is otherwise 0.
 * @param {AlignedSpans} from
 * @param {AlignedSpans} to
 * @param {number} [position]
 */
export function mapTokenPosition(from, to, position = -1) {
  const spanIndex = findItemIndex(from.spans, position);
  const [fromSpan, toSpan] = [
    from.spans[spanIndex],
    to.spans[to.pairedSpanIndices[from.pairedSpanIndices.indexOf(spanIndex)]],
  ];
  if (!toSpan) return -1;
  return (
    toSpan.start +
    (fromSpan.end - fromSpan.start === toSpan.end - toSpan.start ? position - fromSpan.start : 0)
  );
}

/**
 * Return `selection` with its token positions mapped. If `token` has no counterpart, both are -1.
 * @param {AlignedSpans} from
 * @param {AlignedSpans} to
 * @param {{ token: number, other?: number }} selection
 */
export function mapSelection(from, to, selection) {
  const token = mapTokenPosition(from, to, selection.token);
  return { token, other: token < 0 ? -1 : mapTokenPosition(from, to, selection.other) };
}
