// Normalizes the characters, whitespace and masks of input text.
// generator/text/normalization.py is the Python counterpart.

export const MASK = "[MASK]";

/** An input text that the model cannot take. Its message is shown to the user. */
export class InvalidTextError extends Error {}

const MASK_SPELLING = /\\?\[\s*mask\s*\\?\]|<\s*mask\s*>/gi;
const BARE_MASK = /[[{]?(?<![0-9A-Za-zÀ-ɏ_])MASK(?![0-9A-Za-zÀ-ɏ_])[\]}]?/g;
const FINAL_MASK_SPELLING = new RegExp(String.raw`(?<!\S)(?:${MASK_SPELLING.source})(?=\s*$)`, "gi");
const FINAL_BARE_MASK = /(?<!\S)MASK(?=\s*$)/g;
/* eslint-disable no-control-regex */
const INVISIBLE = /[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u2060\ufeff]/g;
const UNUSUAL_SPACE = /[^\S \t\n]|[\x1c-\x1f\x85]/g;
/* eslint-enable no-control-regex */
const GLYPH = /[Ĳĳ\u01c4-\u01cc\u01f1-\u01f3\u2e80-\u2fdf\ufb00-\ufdef\ufdf2\ufe70-\ufefc]/gu;
const SOFT_HYPHEN_BREAK = /(?<=[\p{L}\p{N}_])[\u00ad\ufffe]\s*/gu;

/**
 * Replace ligatures and other presentation forms with plain characters, and drop invisible characters.
 * Spaces, tabs and newlines are kept.
 * @param {string} text
 */
const normalizeCharacters = (text) =>
  text
    .replace(GLYPH, (glyph) => glyph.normalize("NFKC").trimStart())
    .replace(SOFT_HYPHEN_BREAK, "")
    .replace(/[\u2010\u2011]/g, "-")
    .replace(INVISIBLE, "")
    .normalize("NFC")
    .replace(/\r\n?/g, "\n")
    .replace(UNUSUAL_SPACE, " ");

/**
 * Return a causal model's prompt: `text` without a final mask and one space before that mask.
 * @param {string} text
 */
export const removeFinalMask = (text) => text.replace(/ ?\[MASK\]$/, "");

/**
 * Return `texts` with their whitespace normalized. For a decoder model, only whitespace after a final mask is
 * removed. For any other model, the text is trimmed and each run of whitespace becomes one space.
 * @param {string[]} texts
 * @param {boolean} isDecoder
 */
export const normalizeWhitespace = (texts, isDecoder) =>
  texts.map((text) => {
    if (!isDecoder) return text.replace(/\s+/g, " ").trim();
    return text.trimEnd().endsWith(MASK) ? text.trimEnd() : text;
  });

/** @param {string} text */
const isUpperCase = (text) => /\p{Uppercase}/u.test(text) && !/[\p{Lowercase}\p{Lt}]/u.test(text);

/**
 * Return `inputTexts` with each alternative mask spelling, such as `<mask>`, replaced by `[MASK]`.
 * If `isDecoder`, only a separate last word is replaced, because the prompt may be code such as `x[mask]`.
 * A bare `MASK` is replaced only if the texts have no other mask and are not otherwise all uppercase.
 * @param {string[]} inputTexts
 * @param {boolean} isDecoder
 */
export function normalizeMasks(inputTexts, isDecoder) {
  const texts = inputTexts.map((text) => text.replace(isDecoder ? FINAL_MASK_SPELLING : MASK_SPELLING, MASK));
  const joinedText = texts.join(" ");
  if (joinedText.includes(MASK) || isUpperCase(joinedText.replace(BARE_MASK, ""))) return texts;
  if (isDecoder && joinedText.search(FINAL_BARE_MASK) < 0) return texts;
  return texts.map((text) => text.replace(isDecoder ? FINAL_BARE_MASK : BARE_MASK, MASK));
}

/**
 * Return the one or two segments of `input`, with normalized characters.
 * Throws an `InvalidTextError` if `input.text` is blank.
 * @param {import("../../playground/url.js").TextInput} input
 */
export function normalizeSegments({ text, pair }) {
  const texts = [text, pair].map(normalizeCharacters).filter((segment, index) => !index || segment.trim());
  if (!texts[0].trim()) throw new InvalidTextError("type a sentence first");
  return texts;
}
