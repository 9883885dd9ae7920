// Decodes the packed arrays of 16-bit numbers that generator/site/explorer_data.py writes.
import { range } from "../shared/utils.js";

/** @typedef {{ length: number, at: (index: number) => number }} Uint16Sequence Raw 16-bit patterns. */

/** For each float16 exponent, the value of the significand's lowest bit. */
const FLOAT16_SCALES = range(31).map((exponent) => 2 ** (Math.max(exponent, 1) - 25));

/**
 * Return the value of an IEEE 754 half-precision float.
 * @param {number} bits must encode a finite, non-negative number
 */
export const decodeFloat16 = (bits) =>
  ((bits & 0x3ff) | (bits > 0x3ff ? 0x400 : 0)) * FLOAT16_SCALES[bits >> 10];

/**
 * Return the value of a two's-complement 16-bit integer.
 * @param {number} bits
 */
export const decodeInt16 = (bits) => (bits << 16) >> 16;

/** @param {string} binary zlib data, with one character per byte */
async function inflateBytes(binary) {
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  // Stream from a `Response` rather than a `Blob`, whose bytes would be copied to the browser's main process
  // and back.
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Decode an array that is stored as all its low bytes, followed by all its high bytes.
 * The two bytes of an element are combined on access, because one head needs only a few of the elements.
 * @param {string} base64
 * @param {boolean} isDeflated
 * @returns {Promise<Uint16Sequence>}
 */
export async function unpackUint16(base64, isDeflated = true) {
  const binary = atob(base64);
  const bytes = isDeflated ? await inflateBytes(binary) : null;
  const length = (bytes ?? binary).length / 2;
  /** @type {(offset: number) => number} */
  const getByte = bytes ? (offset) => bytes[offset] : (offset) => binary.charCodeAt(offset);
  return { length, at: (index) => getByte(index) | (getByte(length + index) << 8) };
}
