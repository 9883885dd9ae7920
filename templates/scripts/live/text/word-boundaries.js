// Finds the character spans of a text's words. generator/text/segmentation.py is the Python counterpart.
import { MASK } from "./normalization.js";

/** @import { TextPiece } from "../../playground/word-buttons.js" */

/** @typedef {[start: number, end: number]} CharacterSpan */

const HAN = String.raw`\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2fa1f}`;
const DASH = String.raw`[—―⸺⸻…⋯]|-{2}|\.{2}|(?<!\p{Nd})[–‒]|[–‒](?!\p{Nd})`;
const PUNCTUATION = /^[\p{P}$+<=>^`|~]$/u;

/**
 * Return whether `character` is Unicode punctuation or an ASCII symbol.
 * @param {string} character
 */
export const isPunctuation = (character) => PUNCTUATION.test(character);

/** @param {string} character */
const isWordCharacter = (character) => !isPunctuation(character) && !/\p{Cf}/u.test(character);

/**
 * Return the spans of the words of `text`. A word is a mask, a Chinese character, or the text between spaces
 * or dashes without its leading and trailing punctuation.
 * @param {string} text
 * @param {string} mask
 * @returns {CharacterSpan[]}
 */
export function matchWordSpans(text, mask) {
  const standalonePattern = `${mask.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}|[${HAN}]`;
  return [
    ...text.matchAll(new RegExp(`(${standalonePattern})|(?:(?!${standalonePattern}|${DASH})\\S)+`, "gu")),
  ].flatMap((match) => {
    if (match[1]) return [[match.index, match.index + match[0].length]];
    const characters = [...match[0]];
    /** @param {number} count */
    const getOffset = (count) => match.index + characters.slice(0, count).join("").length;
    const firstIndex = characters.findIndex(isWordCharacter);
    return firstIndex < 0
      ? []
      : [[getOffset(firstIndex), getOffset(characters.findLastIndex(isWordCharacter) + 1)]];
  });
}

/**
 * Return whether an added token is a name inside punctuation, such as `[E1]` or `<|im_end|>`.
 * @param {string} addedToken
 */
export function isMarker(addedToken) {
  const characters = [...addedToken];
  return (
    characters.findIndex(isWordCharacter) > 0 &&
    characters.findLastIndex(isWordCharacter) < characters.length - 1
  );
}

/**
 * Return the spans of the words of `text`, in order. Each of `markerSpans`, the character range of an added
 * token such as `[E1]`, is one whole word.
 * @param {string} text
 * @param {string} mask
 * @param {CharacterSpan[]} markerSpans
 */
export function findWordSpans(text, mask, markerSpans) {
  for (const [start, end] of markerSpans)
    text = text.slice(0, start) + " ".repeat(end - start) + text.slice(end);
  return [...matchWordSpans(text, mask), ...markerSpans].sort(([first], [second]) => first - second);
}

/**
 * Split `text` into maskable words, masks, and the text between them. Without `canMask`, no word is maskable.
 * @param {string} text
 * @param {boolean} canMask
 */
export function splitIntoPieces(text, canMask) {
  /** @type {TextPiece[]} */
  const pieces = [];
  let previousEnd = 0;
  for (const [start, end] of matchWordSpans(text, MASK)) {
    const word = text.slice(start, end);
    if (word !== MASK && !(canMask && /[\p{L}\p{N}]/u.test(word))) continue;
    pieces.push(
      { kind: "between", text: text.slice(previousEnd, start) },
      { kind: word === MASK ? "mask" : "word", text: word },
    );
    previousEnd = end;
  }
  pieces.push({ kind: "between", text: text.slice(previousEnd) });
  return pieces;
}
