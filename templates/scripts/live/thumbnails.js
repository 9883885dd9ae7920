// Renders the thumbnails of a live model's heads. generator/site/graphics/diagrams.py draws the same image.
import { range } from "../shared/utils.js";

/** @import { ModelShape } from "../shared/heads.js" */
/** @import { TokenizedText } from "./model.js" */

/**
 * The maximum width of one head's thumbnail, in pixels. `small` applies to a model with more than
 * `maxFullCount` layers, or heads per layer.
 */
const TILE_SIZES = { full: 28, small: 16, maxFullCount: 12 };
const MASKED_RGBA = [136, 136, 136, 56];
// The color of attention weights, which must match --accent-rgb in base.css.
const PRIMARY_RGB = [226, 98, 22];

/**
 * Return an RGBA sprite sheet with one attention thumbnail per head, and its width.
 * A pixel's opacity is the square root of the largest weight that it covers. Attention sinks are omitted.
 * @param {Float32Array} attention
 * @param {ModelShape & { isCausal: boolean }} model
 * @param {TokenizedText} tokenizedText
 */
export function renderThumbnails(attention, { layers, heads, isCausal }, { tokens, spans }) {
  const textPositions = spans
    .filter(({ kind }) => kind !== "cls" && kind !== "sep")
    .flatMap(({ start, end }) => range(end - start).map((offset) => start + offset))
    .filter((position) => position || !isCausal);
  const positions = textPositions.length ? textPositions : [0];
  const tileSize = Math.min(
    positions.length,
    Math.max(layers, heads) > TILE_SIZES.maxFullCount ? TILE_SIZES.small : TILE_SIZES.full,
  );
  const pixelByIndex = range(tileSize).flatMap((pixel) =>
    Array(Math.floor(positions.length / tileSize) + (pixel < positions.length % tileSize ? 1 : 0)).fill(
      pixel,
    ),
  );
  const [width, tokenCount] = [heads * tileSize, tokens.length];
  const maxWeights = new Float32Array(width * layers * tileSize);
  for (const headIndex of range(layers * heads)) {
    const tileOffset = Math.floor(headIndex / heads) * tileSize * width + (headIndex % heads) * tileSize;
    for (let row = 0; row < positions.length; row++) {
      const [pixelRowOffset, weightRowOffset] = [
        tileOffset + pixelByIndex[row] * width,
        (headIndex * tokenCount + positions[row]) * tokenCount,
      ];
      for (let column = 0; column < positions.length; column++) {
        const pixelIndex = pixelRowOffset + pixelByIndex[column];
        maxWeights[pixelIndex] = Math.max(
          maxWeights[pixelIndex],
          attention[weightRowOffset + positions[column]],
        );
      }
    }
  }
  const pixels = new Uint8ClampedArray(4 * maxWeights.length);
  maxWeights.forEach((weight, pixelIndex) => {
    const isMasked = isCausal && pixelIndex % tileSize > Math.floor(pixelIndex / width) % tileSize;
    pixels.set(isMasked ? MASKED_RGBA : PRIMARY_RGB, 4 * pixelIndex);
    if (!isMasked) pixels[4 * pixelIndex + 3] = 255 * Math.sqrt(weight);
  });
  return { pixels, width };
}
