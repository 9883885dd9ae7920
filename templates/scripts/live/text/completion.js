// Inserts a predicted token into its text, with the spacing that the tokenization implies.
// generator/text/mask_filling.py is the Python counterpart.
import { MASK, removeFinalMask } from "./normalization.js";
import { showWhitespace } from "./whitespace.js";
import { matchWordSpans } from "./word-boundaries.js";

/** @import { Prediction, TokenizedText } from "../model.js" */

/**
 * Return the `kind` of the `TokenSpan` that contains the token at `position`, or undefined if there is none.
 * @param {TokenizedText} tokenizedText
 * @param {number} position
 */
export const getSpanKind = ({ spans }, position) =>
  spans.find(({ start, end }) => start <= position && position < end)?.kind;

/**
 * Return whether concatenating `left` and `right` joins two words into one. Chinese characters never join.
 * @param {string} left
 * @param {string} right
 */
function wouldMerge(left, right) {
  const boundaryText = [...left]
    .slice(-1)
    .concat([...right].slice(0, 1))
    .join("");
  return Boolean(left && right) && matchWordSpans(boundaryText, MASK).join() === `0,${boundaryText.length}`;
}

/**
 * Return the text with one mask replaced by `prediction`, as [text before, inserted text, text after].
 * @param {TokenizedText} tokenizedText
 * @param {number} maskIndex
 * @param {Prediction} prediction
 */
export function fillMask(tokenizedText, maskIndex, { word, wordSuffix }) {
  const [parts, position] = [
    tokenizedText.texts.join(" ").split(MASK),
    tokenizedText.outputPositions[maskIndex],
  ];
  let [before, after] = [parts.slice(0, maskIndex + 1).join(MASK), parts.slice(maskIndex + 1).join(MASK)];
  const insertedText = wordSuffix ?? word;
  if (wordSuffix && !["cls", "sep"].includes(getSpanKind(tokenizedText, position - 1) ?? "")) {
    if (wouldMerge(before.trimEnd().replace(/\]$/, ""), insertedText)) before = before.trimEnd();
  } else if (wouldMerge(before, insertedText)) before += " ";
  if (wouldMerge(insertedText, after) && !tokenizedText.tokens[position + 1].continuesWord)
    after = ` ${after}`;
  return [before, insertedText, after];
}

/**
 * Return a causal model's prompt followed by `prediction`, as [text before, predicted word, ""].
 * @param {TokenizedText} tokenizedText
 * @param {Prediction} prediction
 */
export function appendPrediction({ texts: [text] }, { word, wordSuffix }) {
  const before = removeFinalMask(text);
  const line = showWhitespace(`${before}${wordSuffix ? "" : " "}${word}`);
  return [line.slice(0, -word.length), word, ""];
}
