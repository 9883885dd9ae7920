// The URL fragment of a page with several stateful components: the explorer, and up to two comparison
// sections.
//
// The primary component, which is the one that changed last, has unprefixed keys. The keys of every other one
// are prefixed with its name: #L9H11&versus=1&explorer.head=L3H1&explorer.view=lines
// These functions are pure, because the components are in separate bundles and share only the URL.
import { DEFAULT_STATE, parseState, serializeState } from "../explorer/state.js";

/** @import { ExplorerState } from "../explorer/state.js" */

/** @typedef {"explorer" | "versus" | "versus_model"} Component */

const SECTIONS = /** @type {const} */ (["versus", "versus_model"]);
const COMPONENTS = /** @type {const} */ (["explorer", ...SECTIONS]);

/** The fragment of a component with no state in the URL. It names no head, so the initial state is used. */
const INITIAL_FRAGMENT = "#default";

/**
 * Return the state of each component that `hash` names, as a fragment without prefixes.
 * @param {string} hash
 * @returns {Partial<Record<Component, string>>}
 */
function splitFragment(hash) {
  if (!parseState(hash, DEFAULT_STATE)) return {};
  const parameters = hash.split("&");
  /** @type {Partial<Record<Component, string>>} */
  const fragments = {};
  for (const component of COMPONENTS) {
    const ownParameters = parameters
      .filter((parameter) => parameter.startsWith(`${component}.`))
      .map((parameter) => parameter.slice(component.length + 1));
    const head = ownParameters.find((parameter) => parameter.startsWith("head="));
    if (!head) continue;
    const settings = ownParameters.filter((parameter) => parameter !== head);
    if (component !== "explorer") settings.push(`${component}=1`);
    fragments[component] = [head.replace("head=", "#"), ...settings].join("&");
  }
  const unprefixed = parameters.filter((parameter) => !/^\w+\./.test(parameter));
  const primary = SECTIONS.find((section) => unprefixed.includes(`${section}=1`)) ?? "explorer";
  return { ...fragments, [primary]: unprefixed.join("&") };
}

/**
 * Return the state of `component` in `hash`, as a fragment without prefixes.
 * If `hash` has only a comparison section's state, the explorer gets the same state.
 * @param {string} hash
 * @param {Component} component
 */
export function extractFragment(hash, component) {
  const fragment = splitFragment(hash)[component];
  if (fragment) return fragment;
  const primaryState = component === "explorer" && parseState(hash, DEFAULT_STATE);
  return primaryState ? serializeState(primaryState, DEFAULT_STATE) : INITIAL_FRAGMENT;
}

/**
 * Return `hash` with `transform` applied to the explorer state of every component. Other keys are retained.
 * @param {string} hash
 * @param {(state: ExplorerState) => ExplorerState} transform
 */
export function mapFragmentStates(hash, transform) {
  // `primary` is the component with unprefixed keys. It is merged last, because `mergeFragments` leaves only
  // its last argument's keys unprefixed.
  const primary = hash
    .split("&")
    .filter((parameter) => !/^\w+\./.test(parameter))
    .join("&");
  const secondaryFragments = Object.values(splitFragment(hash)).filter((fragment) => fragment !== primary);
  const fragments = [...secondaryFragments, primary].map((fragment) => {
    const state = parseState(fragment, DEFAULT_STATE);
    if (!state) return fragment;
    const [, ...parameters] = fragment.split("&");
    const sectionParameters = parameters.filter((parameter) => !(parameter.split("=")[0] in DEFAULT_STATE));
    return [serializeState(transform(state), DEFAULT_STATE), ...sectionParameters].join("&");
  });
  return fragments.reduce(mergeFragments);
}

/**
 * Return `newHash`, followed by the state in `currentHash` of each component that `newHash` does not name.
 * @param {string} currentHash
 * @param {string} newHash
 */
export function mergeFragments(currentHash, newHash) {
  const newFragments = splitFragment(newHash);
  const retained = COMPONENTS.filter((component) => !newFragments[component]).flatMap((component) => {
    const fragment = extractFragment(currentHash, component);
    if (fragment === INITIAL_FRAGMENT && component !== "explorer") return [];
    return fragment
      .replace("#", "head=")
      .split("&")
      .filter((parameter) => parameter !== `${component}=1`)
      .map((parameter) => `${component}.${parameter}`);
  });
  return [newHash, ...retained].join("&");
}
