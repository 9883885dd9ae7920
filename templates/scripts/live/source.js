// The `DataSource` for the in-memory output of a model that runs in the browser.
import { createElement, getCanvasContext } from "../shared/dom.js";
import { getHeadIndex } from "../shared/heads.js";

/** @import { Entry, DataSource } from "../sources/source.js" */
/** @import { ModelOutput } from "./model.js" */

/** @param {ModelOutput["thumbnails"]} thumbnails */
function encodeDataUrl({ pixels, width }) {
  const image = new ImageData(pixels, width);
  const canvas = createElement("canvas", { width, height: image.height });
  getCanvasContext(canvas).putImageData(image, 0, 0);
  return canvas.toDataURL();
}

/**
 * Create a source that reads from the arrays of `output`.
 * @param {Entry} emptyEntry an entry of this model, with no tokens
 * @param {number | null} scoreScale
 * @param {ModelOutput} output
 * @returns {DataSource}
 */
export function createLiveSource(
  emptyEntry,
  scoreScale,
  { tokenizedText, attention, norms, vectors, thumbnails },
) {
  const { texts, tokens, spans } = tokenizedText;
  const entry = { ...emptyEntry, text: texts.join(" "), tokens, spans, scoreScale: vectors && scoreScale };
  const tokenCount = tokens.length;
  return {
    entry,
    thumbnailsUrl: encodeDataUrl(thumbnails),
    isLoaded: () => true,
    load: async () => {},
    getWeights(head) {
      const start = getHeadIndex(entry, head) * tokenCount;
      return {
        getWeight: (from, to) => attention[(start + from) * tokenCount + to],
        getValueNorm: (position) => norms[start + position],
      };
    },
    getVectors(head) {
      if (!vectors) throw new Error("This sentence has no queries and keys.");
      const headDimension = vectors.length / (entry.layers * entry.heads * 2 * tokenCount);
      /** @param {number} blockIndex 0 for the queries, and 1 for the keys */
      const createVectorGetter = (blockIndex) => (/** @type {number} */ position) => {
        const start = ((2 * getHeadIndex(entry, head) + blockIndex) * tokenCount + position) * headDimension;
        return vectors.subarray(start, start + headDimension);
      };
      return { getQuery: createVectorGetter(0), getKey: createVectorGetter(1) };
    },
    release() {},
  };
}
