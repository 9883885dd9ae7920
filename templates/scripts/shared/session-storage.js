// State that survives a navigation within one tab: JSON values in `sessionStorage`, and the navigation's
// type.

/**
 * Store `value` under `key`, or remove the key if `value` is undefined. Does nothing if storage is
 * unavailable.
 * @param {string} key
 * @param {unknown} [value]
 */
export function setSessionValue(key, value) {
  try {
    if (value === undefined) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Storage is disabled in this browser.
  }
}

/**
 * Return the value stored under `key`, or undefined if there is none or storage is unavailable.
 * @param {string} key
 */
export function getSessionValue(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/**
 * Return whether the page was opened by a link or a typed URL, rather than by a reload or history traversal.
 */
export function isFreshVisit() {
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation")
  );
  return navigation?.type === "navigate";
}
