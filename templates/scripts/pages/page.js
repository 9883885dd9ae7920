// Helpers for all pages: reading the embedded page data, and binding a component's state to the URL.
import { parseState, serializeState } from "../explorer/state.js";
import { requireElement } from "../shared/dom.js";
import { extractFragment, mergeFragments } from "./fragment.js";

/** @import { ExplorerState, StateValues } from "../explorer/state.js" */
/** @import { Component } from "./fragment.js" */

/**
 * Return the parsed JSON that the page's template wrote into `#page-data`.
 * @returns {unknown}
 */
export const readPageData = () => JSON.parse(requireElement("#page-data", HTMLScriptElement).text);

/**
 * Bind the state of `component` to the URL. Each write adds a history entry, so Back undoes it, and retains
 * the state of the page's other components.
 * @template {ExplorerState & StateValues} State
 * @param {State} defaults
 * @param {State} initialState the state to use if the URL specifies none
 * @param {Component} component
 */
export function createUrlBinding(defaults, initialState, component = "explorer") {
  const read = () => parseState(extractFragment(location.hash, component), defaults) ?? initialState;
  let currentFragment = serializeState(read(), defaults);
  return {
    read,
    /** @param {State} state */
    write(state) {
      currentFragment = serializeState(state, defaults);
      const hash = mergeFragments(location.hash, currentFragment);
      if (hash !== location.hash) location.hash = hash;
    },
    /**
     * @param {(state: State) => void} listener called when the URL's state changes other than through `write`
     */
    watch(listener) {
      addEventListener("hashchange", () => {
        const state = read();
        const fragment = serializeState(state, defaults);
        if (fragment === currentFragment) return;
        currentFragment = fragment;
        listener(state);
      });
    },
  };
}
