// Keyboard navigation: the left and right arrows change the head, and the up and down arrows the layer.

/** @import { ControlStore } from "../explorer/controls.js" */
/** @import { ExplorerState } from "../explorer/state.js" */

/** @type {Partial<Record<string, [layers: number, heads: number]>>} */
const OFFSETS_BY_KEY = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/**
 * Return the state change for `key`, or undefined if it is not an arrow key. A head change clears `mean`.
 * @param {string} key
 * @param {ExplorerState} state
 */
export function getArrowKeyChange(key, { layer, head, mean }) {
  const offset = OFFSETS_BY_KEY[key];
  return offset && { layer: layer + offset[0], head: head + offset[1], mean: mean && !offset[1] };
}

/**
 * Return whether `event` has a modifier key, or targets an element that uses the arrow keys itself: a
 * `textarea`, a `select`, an `input` other than a checkbox, `.scrollable`, or a view that overflows.
 * @param {KeyboardEvent} event
 */
function shouldIgnoreKey({ target, altKey, ctrlKey, metaKey, shiftKey }) {
  if (altKey || ctrlKey || metaKey || shiftKey) return true;
  if (!(target instanceof Element)) return false;
  if (target.closest("textarea, select, input:not([type=checkbox]), .scrollable")) return true;
  if (!target.matches(".view-container")) return false;
  return target.scrollHeight > target.clientHeight || target.scrollWidth > target.clientWidth;
}

/**
 * Make the arrow keys change the layer and head in `store`.
 * @param {Pick<ControlStore, "update"> & { state: ExplorerState }} store
 * @param {Element} element the controlled element; once it is scrolled out of view, the keys scroll the page
 * @param {GlobalEventHandlers} eventTarget receives the key events; a page's second component passes its own
 *   element, so that it responds only while it contains the keyboard focus
 */
export function bindArrowKeys(store, element, eventTarget = document) {
  eventTarget.addEventListener("keydown", (event) => {
    const change = getArrowKeyChange(event.key, store.state);
    if (!change || event.defaultPrevented || shouldIgnoreKey(event)) return;
    const { top, bottom } = element.getBoundingClientRect();
    if (bottom < innerHeight / 4) return;
    event.preventDefault();
    store.update(change);
    if (top > innerHeight - 150) element.scrollIntoView();
  });
}
