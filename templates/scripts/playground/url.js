// The URL of try.html, which holds an input text and an explorer state.
import { DEFAULT_STATE, encodeParameters, parseState, serializeState } from "../explorer/state.js";

/** @import { ExplorerState } from "../explorer/state.js" */

/** @typedef {{ text: string, pair: string }} TextInput The input. `pair` is its second segment, or empty. */
/**
 * The part of the URL that holds the input. A browser never sends the fragment to a server.
 * @typedef {"query" | "fragment"} TextLocation
 */

/**
 * Return `input` as URL parameters. An empty `pair` is omitted.
 * @param {TextInput} input
 */
export const serializeTextInput = ({ text, pair }) => encodeParameters(pair ? { text, pair } : { text });

/**
 * Return the input, from the fragment or else the query string, and the explorer state (null if absent).
 * @param {{ search: string, hash: string }} url
 */
export function parsePlaygroundUrl({ search, hash }) {
  const fragmentFields = new URLSearchParams(hash.slice(1));
  const fields = fragmentFields.has("text") ? fragmentFields : new URLSearchParams(search);
  // Normalize line endings to LF, as a textarea does, so that the URL's text equals the field's value.
  const getField = (/** @type {string} */ name) => (fields.get(name) ?? "").replace(/\r\n?/g, "\n");
  /** @type {TextInput} */
  const input = { text: getField("text"), pair: getField("pair") };
  return { input, state: parseState(hash, DEFAULT_STATE) };
}

/**
 * Return the part of the URL after the path, with `input` in `textLocation`.
 * @param {TextInput} input
 * @param {ExplorerState} state
 * @param {TextLocation} textLocation
 */
export function formatPlaygroundUrl(input, state, textLocation) {
  const stateFragment = serializeState(state, DEFAULT_STATE);
  return textLocation === "query"
    ? `?${serializeTextInput(input)}${stateFragment}`
    : `${stateFragment}&${serializeTextInput(input)}`;
}
