// General helpers for numbers, strings and errors.

/**
 * Return the integers from 0 to `count` - 1.
 * @param {number} count
 */
export const range = (count) => Array.from({ length: count }, (_, index) => index);

/**
 * Return `value` limited to the interval [`min`, `max`].
 * @param {number} value
 * @param {number} min
 * @param {number} max
 */
export const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

/**
 * Return the message of an `Error`, or any other thrown value as a string.
 * @param {unknown} error
 */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Return `text` truncated to `maxLength` code points, of which the last is then an ellipsis.
 * @param {string} text
 * @param {number} maxLength
 */
export function truncateText(text, maxLength) {
  const characters = [...text];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join("")}…` : text;
}
