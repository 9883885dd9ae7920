// Paints a matrix on a canvas, for the grid view and the layer view.
import { SECONDARY_RGB, getPrimaryRgb } from "../shared/colors.js";
import { getCanvasContext } from "../shared/dom.js";

/** @import { Matrix } from "./matrix.js" */

/**
 * Return a function that paints a matrix with one pixel per cell. Intensity becomes the alpha of the primary
 * color (the secondary color, for a negative value) or, with `isGrayscale`, an opaque gray level.
 */
export function createHeatmapPainter() {
  // Read the theme's color once for all paints, because `getPrimaryRgb` forces a style recalculation.
  const primaryRgb = getPrimaryRgb();
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Matrix} matrix
   * @param {boolean} isGrayscale
   */
  return (canvas, matrix, isGrayscale) => {
    const [width, height] = [matrix.columns.length, matrix.rows.length];
    Object.assign(canvas, { width, height });
    if (!width || !height) return;
    const image = new ImageData(width, height);
    const { data } = image;
    for (let rowIndex = 0, offset = 0; rowIndex < height; rowIndex++) {
      for (let columnIndex = 0; columnIndex < width; columnIndex++, offset += 4) {
        const level = 255 * matrix.getIntensity(matrix.getValue(rowIndex, columnIndex));
        const rgb = level < 0 ? SECONDARY_RGB : primaryRgb;
        data[offset] = isGrayscale ? level : rgb[0];
        data[offset + 1] = isGrayscale ? level : rgb[1];
        data[offset + 2] = isGrayscale ? level : rgb[2];
        data[offset + 3] = isGrayscale ? 255 : Math.abs(level);
      }
    }
    getCanvasContext(canvas).putImageData(image, 0, 0);
  };
}
