// Renders the playground's text as buttons. A click masks a word, and a second click restores it.
import { createButton, createElement } from "../shared/dom.js";

/** @typedef {{ kind: "word" | "mask" | "between", text: string }} TextPiece */

const MASK = "[MASK]";

/**
 * Return `text` as nodes, with an empty span before each newline, which CSS draws as a symbol.
 * @param {string} text
 * @returns {(string | HTMLElement)[]}
 */
const markNewlines = (text) =>
  text
    .split("\n")
    .flatMap((line, index) =>
      index ? [createElement("span", { className: "newline" }), `\n${line}`] : [line],
    );

/**
 * Render `segments`, with a button for each word and for each mask that replaced a word.
 * @param {TextPiece[][]} segments
 * @param {Map<string, string>} maskedWords the replaced words by button id; a click adds to it
 * @param {(texts: string[], id: string) => void} onChange receives the new segment texts and the button's id
 */
export function renderMaskableWords(segments, maskedWords, onChange) {
  return segments.flatMap((pieces, segmentIndex) => {
    const nodes = pieces.flatMap((piece, index) => {
      const id = `word-${segmentIndex}-${index}`;
      const replacement = piece.kind === "word" ? MASK : maskedWords.get(id);
      if (piece.kind === "between") return markNewlines(piece.text);
      if (!replacement) return createElement("span", { className: "mask" }, MASK);
      const onclick = () => {
        if (piece.kind === "word") maskedWords.set(id, piece.text);
        onChange(
          segments.map((segmentPieces) =>
            segmentPieces
              .map((otherPiece) => (otherPiece === piece ? replacement : otherPiece.text))
              .join(""),
          ),
          id,
        );
      };
      const title = piece.kind === "word" ? "Mask this word" : `Bring back “${replacement}”`;
      return createButton({ id, className: piece.kind, title, onclick }, piece.text);
    });
    const text = createElement("bdi", {}, ...nodes);
    return segmentIndex
      ? [createElement("span", { className: "segment-separator", title: "The second segment" }, " ‖ "), text]
      : [text];
  });
}
