// CSV formatting for the explorer's exports.
import { canAttend, getLabels } from "../axes.js";

/** @import { Matrix } from "../matrix.js" */

/**
 * Quote `text` as a CSV field. A leading apostrophe stops a spreadsheet from running =1+1 as a formula.
 * @param {string} text
 */
const quoteField = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;

/**
 * Return `rows` as CSV text, with numbers rounded to four significant digits.
 * @param {(string | number | null)[][]} rows null is an empty cell
 */
export function formatCsv(rows) {
  /** @param {string | number | null} value */
  const formatCell = (value) =>
    typeof value === "string" ? quoteField(value) : value && Number(value.toPrecision(4));
  // Without the byte-order mark, Excel does not decode the file as UTF-8.
  return `\ufeff${rows.map((row) => `${row.map(formatCell).join(",")}\r\n`).join("")}`;
}

/**
 * Return each row of `matrix` as its label followed by its values. A causally masked cell is null, not 0.
 * @param {Matrix} matrix
 */
export const getCsvRows = (matrix) =>
  matrix.rows.map((row, rowIndex) => [
    row.label,
    ...matrix.columns.map((column, columnIndex) =>
      canAttend(matrix, row, column) ? matrix.getValue(rowIndex, columnIndex) : null,
    ),
  ]);

/**
 * Return `matrix` as CSV text, with the column labels as its header.
 * @param {Matrix} matrix
 */
export const formatMatrixCsv = (matrix) =>
  formatCsv([["from / to", ...getLabels(matrix.columns)], ...getCsvRows(matrix)]);
