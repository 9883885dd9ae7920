// Helpers that create SVG elements, and measure and wrap the text of exported figures.
import { EXPORT_PALETTE } from "./colors.js";
import { measureMaxTextWidth } from "./dom.js";

/** @typedef {Record<string, string | number>} Attributes */

/**
 * Create an SVG element with `attributes` and `children`. An array among the children is flattened.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...(Node | string | Node[])} children
 */
export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  // `append(...children)` could exceed the engine's limit on call arguments, since a long input has thousands
  // of child elements.
  for (const child of children.flat()) element.append(child);
  return element;
}

/**
 * Create an SVG `text` element at (`x`, `y`).
 * @param {number} x
 * @param {number} y
 * @param {string} content
 * @param {Attributes} attributes
 */
export const createSvgText = (x, y, content, attributes = {}) =>
  createSvgElement("text", { x, y, ...attributes }, content);

/**
 * Return the width of the widest of `texts` in the exports' sans-serif font, rounded up to a whole pixel.
 * @param {string[]} texts
 * @param {number} fontSize
 */
export const measureExportTextWidth = (texts, fontSize) =>
  Math.ceil(measureMaxTextWidth(texts, `${fontSize}px ${EXPORT_PALETTE.sans}`));

/**
 * Split `text` at spaces into lines no wider than `maxWidth`. A longer word gets a line of its own.
 * @param {string} text
 * @param {number} fontSize
 * @param {number} maxWidth
 */
export function wrapText(text, fontSize, maxWidth) {
  /** @type {string[]} */
  const lines = [];
  for (const word of text.split(" ")) {
    const extendedLine = `${lines.at(-1)} ${word}`;
    if (lines.length && measureExportTextWidth([extendedLine], fontSize) <= maxWidth)
      lines[lines.length - 1] = extendedLine;
    else lines.push(word);
  }
  return lines;
}
