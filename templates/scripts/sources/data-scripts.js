// Loads data through script elements, because a page opened from file:// cannot use `fetch`.
// A data script stores its result in the `scriptResult` property of its own element.
import { createElement } from "../shared/dom.js";

/** @typedef {{ key: string, value: unknown }} ScriptResult */

/**
 * Pass `value` from the running bundle to the `loadDataScript` call that loaded it, as a data script does.
 * @param {string} key
 * @param {unknown} value
 */
export function setScriptResult(key, value) {
  if (document.currentScript) Reflect.set(document.currentScript, "scriptResult", { key, value });
}

/**
 * Run the script at `url`, and return its value. Rejects with a message for the user if the script fails to
 * load, or if its key is not `expectedKey`, which means that it comes from a different build.
 * @param {string} expectedKey
 * @param {string} url
 * @returns {Promise<unknown>}
 */
export async function loadDataScript(expectedKey, url) {
  const script = createElement("script", { src: url });
  await new Promise((resolve) => {
    script.onload = script.onerror = resolve;
    document.head.append(script);
  });
  script.remove();
  /** @type {ScriptResult | undefined} */
  const result = Reflect.get(script, "scriptResult");
  if (result?.key !== expectedKey)
    throw new Error("The numbers could not be loaded. Reload the page to try again.");
  return result.value;
}
