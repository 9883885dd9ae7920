// Groups tokens into `TokenSpan`s (words, masks and punctuation marks), and gives each its name in links.
// generator/text/segmentation.py and word_references.py are the Python counterparts.
import { MASK } from "./normalization.js";
import { isWhitespaceLabel, NEWLINE_SYMBOL, showWhitespace, SPACE_SYMBOL } from "./whitespace.js";

/** @import { TokenSpan } from "../../sources/source.js" */
/** @import { CharacterSpan } from "./word-boundaries.js" */

/** @typedef {Omit<TokenSpan, "name">} UnnamedSpan */

/**
 * A `TokenSpan` under construction. It covers the token positions [`start`, `end`).
 * @typedef {object} TokenRun
 * @property {number} start
 * @property {number} end
 * @property {number} characterEnd the offset in the text after its last token or word
 * @property {CharacterSpan} textSpan the characters that are displayed as its text
 * @property {boolean} isWord
 * @property {string} [whitespaceLabel]
 */

const SPECIAL_KINDS = ["mask", "cls", "sep"];
const SPECIAL_NAME = /^(?:[\\[\]]*(?:mask|cls|sep)[\\[\]]*|<\/?s>|<mask>)$/i;
const NEEDS_QUOTES = /,|#\d+$|[-–—]>|[→⟶➔↔⟷⇄⇆]/;

/**
 * Return whether the token at `index`, which covers only whitespace or no characters of `text`, should be
 * grouped with the token that follows it.
 * @param {string} text
 * @param {CharacterSpan[]} tokenSpans
 * @param {string[]} labels
 * @param {number} index
 */
function isWordPrefix(text, tokenSpans, labels, index) {
  if (!isWhitespaceLabel(labels[index])) return true;
  if (labels[index] !== SPACE_SYMBOL || index + 1 === tokenSpans.length) return false;
  const content = text.slice(...tokenSpans[index + 1]).trimStart();
  const contentStart = tokenSpans[index + 1][1] - content.length;
  return Boolean(content) && !(contentStart > 1 && !text.slice(contentStart - 2, contentStart).trim());
}

/**
 * Return the tokens of `text` grouped into `UnnamedSpan`s. The first token is at `firstPosition`.
 * Words that share a token become one group. A token for the single space before a word joins that word.
 * Other whitespace is punctuation: one group for each newline token, and one for each run of other tokens.
 * @param {string} text
 * @param {CharacterSpan[]} tokenSpans
 * @param {string[]} labels
 * @param {CharacterSpan[]} wordSpans
 * @param {number} firstPosition
 * @param {string} mask
 * @returns {UnnamedSpan[]}
 */
export function groupTokens(text, tokenSpans, labels, wordSpans, firstPosition, mask) {
  /** @type {TokenRun[]} */
  const runs = [];
  for (const [index, [spanStart, end]] of tokenSpans.entries()) {
    const [run, endPosition, label] = [runs.at(-1), firstPosition + index + 1, labels[index]];
    const start = end - text.slice(spanStart, end).trimStart().length;
    if (start === end) {
      if (isWordPrefix(text, tokenSpans, labels, index)) continue;
      if (run?.whitespaceLabel && !(run.whitespaceLabel + label).includes(NEWLINE_SYMBOL))
        [run.end, run.whitespaceLabel] = [endPosition, run.whitespaceLabel + label];
      else
        runs.push({
          start: run?.end ?? firstPosition,
          end: endPosition,
          characterEnd: 0,
          textSpan: [0, 0],
          isWord: false,
          whitespaceLabel: label,
        });
      continue;
    }
    const overlappingWords = wordSpans.filter((word) => word[1] > start && word[0] < end);
    const isWord = overlappingWords.length > 0;
    /** @type {CharacterSpan} */
    const textSpan = isWord
      ? [overlappingWords[0][0], overlappingWords[overlappingWords.length - 1][1]]
      : [start, end];
    if (run && Math.min(start, textSpan[0]) < run.characterEnd) {
      [run.end, run.characterEnd] = [endPosition, Math.max(run.characterEnd, end, textSpan[1])];
      if (isWord)
        [run.textSpan, run.isWord] = [[run.isWord ? run.textSpan[0] : textSpan[0], textSpan[1]], true];
    } else {
      runs.push({
        start: run?.end ?? firstPosition,
        end: endPosition,
        characterEnd: Math.max(end, textSpan[1]),
        textSpan,
        isWord,
      });
    }
  }
  if (!runs.length)
    return [
      {
        text: showWhitespace(text),
        kind: "punctuation",
        start: firstPosition,
        end: firstPosition + tokenSpans.length,
      },
    ];
  runs[runs.length - 1].end = firstPosition + tokenSpans.length;
  return runs.map(({ start, end, textSpan, isWord, whitespaceLabel }) =>
    text.slice(...textSpan) === mask
      ? { text: MASK, kind: "mask", start, end }
      : {
          text: whitespaceLabel ?? showWhitespace(text.slice(...textSpan)),
          kind: isWord ? "word" : "punctuation",
          start,
          end,
        },
  );
}

/**
 * Return `text` case-folded, with straight quotes. Uppercasing first turns ß into ss, as Python does.
 * @param {string} text
 */
const foldCase = (text) =>
  text.replace(/[’‘ʼ]/g, "'").replace(/[“”]/g, '"').replace(/[İı]/g, "i").toUpperCase().toLowerCase();

/**
 * Return the name of `span` without an occurrence number, quoted if the link syntax requires it.
 * @param {UnnamedSpan} span
 */
function getBaseName({ kind, text }) {
  if (SPECIAL_KINDS.includes(kind)) return kind.toUpperCase();
  if (kind === "word" && !SPECIAL_NAME.test(text) && !NEEDS_QUOTES.test(text)) return text;
  return foldCase(text).includes('"') ? `'${text}'` : `"${text}"`;
}

/** @param {string} name */
const isAsciiTitle = (name) => /^[ -~]*$/.test(name) && !/[A-Za-z][A-Z]|(?<![A-Za-z])[a-z]/.test(name);

/**
 * Return `spans`, each with the name by which a link refers to it, such as `the#2`.
 * @param {UnnamedSpan[]} spans
 * @returns {TokenSpan[]}
 */
export function nameSpans(spans) {
  const identities = spans.map(({ kind, text }) =>
    SPECIAL_KINDS.includes(kind) ? kind : ` ${foldCase(text)}`,
  );
  return spans.map((span, index) => {
    const occurrences = spans.filter((_, otherIndex) => identities[otherIndex] === identities[index]);
    const name = getBaseName(occurrences[0]);
    if (occurrences.length === 1) return { ...span, name };
    return {
      ...span,
      name: `${isAsciiTitle(name) ? name.toLowerCase() : name}#${occurrences.indexOf(span) + 1}`,
    };
  });
}
