// Visible symbols for whitespace. They must match those in generator/text/normalization.py.

export const SPACE_SYMBOL = "␣";
export const NEWLINE_SYMBOL = "↵";
/** @type {Record<string, string>} */
const SYMBOLS = { " ": SPACE_SYMBOL, "\n": NEWLINE_SYMBOL, "\t": "⇥" };
const SIGNIFICANT_WHITESPACE = /[\n\t]|(?<![^ \n\t]) | (?![^ \n\t])/g;

/**
 * Replace each space, tab and newline with its symbol, except a single space between two words.
 * @param {string} text
 */
export const showWhitespace = (text) =>
  text.replace(SIGNIFICANT_WHITESPACE, (character) => SYMBOLS[character]);

/**
 * Return whether `label` consists only of whitespace symbols, followed by "…" if it was truncated.
 * @param {string} label
 */
export const isWhitespaceLabel = (label) => /^[␣↵⇥]+…?$/.test(label);
