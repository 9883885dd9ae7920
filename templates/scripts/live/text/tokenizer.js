// Tokenizes the input texts, and groups the tokens into words, punctuation marks and special tokens.
// generator/text/tokenizer.py is the Python counterpart.
import {
  MASK,
  normalizeMasks,
  normalizeWhitespace,
  removeFinalMask,
  InvalidTextError,
} from "./normalization.js";
import { groupTokens, nameSpans } from "./segmentation.js";
import { isWhitespaceLabel, SPACE_SYMBOL } from "./whitespace.js";
import { findWordSpans } from "./word-boundaries.js";

/** @import { LiveModel, TokenizedText, EncodedToken } from "../model.js" */
/** @import { UnnamedSpan } from "./segmentation.js" */
/** @import { Vocabulary } from "./vocabulary.js" */
/** @import { CharacterSpan } from "./word-boundaries.js" */

/** @param {number} count */
const formatCount = (count) => count.toLocaleString("en");

/**
 * Validate `texts`, and return them with `[MASK]` replaced by the model's own mask token. For a model that
 * continues text, a final `[MASK]` is removed instead.
 * @param {string[]} texts
 * @param {LiveModel} model
 */
function prepareModelTexts(texts, { continuesText, mask, maxCharacterCount, maxTokenCount }) {
  const characterCount = [...texts.join("")].length;
  if (characterCount > maxCharacterCount) {
    const limit = `${formatCount(maxCharacterCount)} characters and ${maxTokenCount} tokens`;
    throw new InvalidTextError(
      `this text has ${formatCount(characterCount)} characters, and the limit is ${limit}`,
    );
  }
  if (texts.some((text) => /\p{Cs}/u.test(text)))
    throw new InvalidTextError("this text has half of a character; type it again");
  if (continuesText) {
    if (texts.length > 1) throw new InvalidTextError("this model continues one text; join the two segments");
    const text = removeFinalMask(texts[0]);
    if (!text.includes(MASK)) return [text];
    throw new InvalidTextError(
      `this model sees only what comes before a word, so it cannot fill a ${MASK} that has text after it; ` +
        `end the text at the first ${MASK}, with no full stop`,
    );
  }
  if (!mask && texts.some((text) => text.includes(MASK)))
    throw new InvalidTextError(`this model has no ${MASK}; write a word in its place`);
  return texts.map((text) => text.replaceAll(MASK, mask));
}

/**
 * Return the display label of each token. The label includes the token's characters from `text` if it is the
 * unknown token, or holds only some of a character's bytes.
 * @param {Vocabulary} vocabulary
 * @param {string} text
 * @param {number[]} ids
 * @param {CharacterSpan[]} characterSpans
 */
function getTokenLabels(vocabulary, text, ids, characterSpans) {
  const labels = ids.map((id) => vocabulary.getLabel(id));
  // Find the byte-level tokens that hold only part of a character. They decode to U+FFFD.
  const partialIndices = [...ids.keys()].filter(
    (index) => ids[index] !== vocabulary.unknownId && labels[index].includes("\ufffd"),
  );
  return labels.map((label, index) => {
    const sourceText = vocabulary.escapeUnprintable(text.slice(...characterSpans[index]).trim());
    if (vocabulary.replacesText(ids[index], text.slice(...characterSpans[index])))
      return `${label} ${sourceText}`;
    if (!partialIndices.includes(index)) return label;
    const characterParts = partialIndices.filter(
      (otherIndex) => characterSpans[otherIndex][1] === characterSpans[index][1],
    );
    return (
      (sourceText || SPACE_SYMBOL) +
      (characterParts.length > 1 ? ` (${characterParts.indexOf(index) + 1}/${characterParts.length})` : "")
    );
  });
}

/**
 * Return the token positions at which the model predicts: a classifier's pooled token, a causal model's last
 * token, or the masks.
 * @param {LiveModel} model
 * @param {EncodedToken[]} tokens
 * @param {UnnamedSpan[]} spans
 * @param {number} maskId
 */
function getOutputPositions(
  { fillsMasks, continuesText, labels, isCausal, paddingId },
  tokens,
  spans,
  maskId,
) {
  if (labels.length)
    return [
      isCausal
        ? Math.max(
            0,
            tokens.findLastIndex(({ id }) => id !== paddingId),
          )
        : 0,
    ];
  if (continuesText)
    return spans
      .filter(({ kind }) => kind !== "sep")
      .slice(-1)
      .map(({ end }) => end - 1);
  return fillsMasks ? [...tokens.keys()].filter((index) => tokens[index].id === maskId) : [];
}

/**
 * Return the tokens, their grouping into `TokenSpan`s, and the output positions of one or two texts.
 * Throws an `InvalidTextError` if the model cannot take them.
 * @param {Vocabulary} vocabulary
 * @param {LiveModel} model
 * @param {string[]} inputTexts
 * @returns {TokenizedText}
 */
export function tokenizeTexts(vocabulary, model, inputTexts) {
  const texts = normalizeWhitespace(normalizeMasks(inputTexts, !model.mask), !model.mask);
  const modelTexts = prepareModelTexts(texts, model);
  const [pieces, template] = [
    modelTexts.map((text) => vocabulary.tokenize(text)),
    vocabulary.getInputTemplate(texts.length),
  ];
  const tokenCount = template.length - texts.length + pieces.flat().length;
  if (tokenCount > model.maxTokenCount)
    throw new InvalidTextError(
      `this text has ${formatCount(tokenCount)} tokens, and the limit is ${model.maxTokenCount}`,
    );
  if (!pieces.every((segmentPieces) => segmentPieces.length))
    throw new InvalidTextError("the model finds no tokens in this text; write some words");

  /** @type {EncodedToken[]} */
  const tokens = [];
  /** @type {UnnamedSpan[]} */
  const spans = [];
  for (const { slot, typeId } of template) {
    const firstPosition = tokens.length;
    if (typeof slot === "string") {
      const [id, segment] = [vocabulary.getId(slot), tokens.at(-1)?.segment ?? 0];
      tokens.push({
        id,
        label: vocabulary.getLabel(id),
        segment,
        typeId,
        followsSpace: true,
        continuesWord: false,
      });
      spans.push({
        text: tokens[firstPosition].label,
        kind: firstPosition ? "sep" : "cls",
        start: firstPosition,
        end: firstPosition + 1,
      });
      continue;
    }
    const [text, ids] = [modelTexts[slot], pieces[slot].map((piece) => vocabulary.getId(piece))];
    const reservedId = ids.find((id) => vocabulary.reservedIds.has(id));
    if (reservedId !== undefined)
      throw new InvalidTextError(
        `this model cannot read ${vocabulary.getLabel(reservedId)} as text; remove it`,
      );
    const characterSpans = vocabulary.computeCharacterSpans(text, pieces[slot]);
    const [labels, mask] = [getTokenLabels(vocabulary, text, ids, characterSpans), model.mask || MASK];
    const markerSpans = characterSpans.filter(
      (span, index) =>
        vocabulary.markerIds.has(ids[index]) && !vocabulary.replacesText(ids[index], text.slice(...span)),
    );
    const segmentSpans = groupTokens(
      text,
      characterSpans,
      labels,
      findWordSpans(text, mask, markerSpans),
      firstPosition,
      mask,
    );
    const whitespaceSpans = segmentSpans.filter((span) => isWhitespaceLabel(span.text));
    for (const [index, label] of labels.entries()) {
      const followsSpace =
        !index ||
        /\s/.test(text.slice(characterSpans[index - 1][1], characterSpans[index][0] + 1)) ||
        text[characterSpans[index - 1][1] - 1] === "\n" ||
        whitespaceSpans.some(
          (span) => span.start <= firstPosition + index && firstPosition + index <= span.end,
        );
      const continuesWord = !followsSpace && vocabulary.getWordSuffix(ids[index]) !== null;
      tokens.push({ id: ids[index], label, segment: slot, typeId, followsSpace, continuesWord });
    }
    spans.push(...segmentSpans);
  }
  return {
    texts,
    tokens,
    spans: nameSpans(spans),
    outputPositions: getOutputPositions(model, tokens, spans, vocabulary.getId(model.mask)),
  };
}

/**
 * Return a warning for each special token, such as "[SEP]", that the user typed and that is tokenized as
 * plain text, and for a trailing space.
 * generator/text/warnings.py is the Python counterpart.
 * @param {Vocabulary} vocabulary
 * @param {LiveModel} model
 * @param {string[]} texts
 */
export function getTokenizationWarnings(vocabulary, { mask }, texts) {
  const reservedTokens = [...vocabulary.reservedIds].map((id) => vocabulary.getLabel(id));
  const warnings = [...new Set(["[CLS]", "[SEP]", "[PAD]", ...reservedTokens])]
    .filter((token) => texts.some((text) => text.includes(token)))
    .map((token) => `Read ${token} as plain text.`);
  if (!mask && /\S +$/.test(removeFinalMask(texts[texts.length - 1])))
    warnings.push(
      "This text ends in a space, which the model reads as a token. Remove it unless it is intended.",
    );
  return warnings;
}
