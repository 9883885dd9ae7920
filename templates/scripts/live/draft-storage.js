// Saves a live page's unsubmitted input and note text in session storage, so that they survive a reload.
import { requireElement } from "../shared/dom.js";
import { isFreshVisit, setSessionValue, getSessionValue } from "../shared/session-storage.js";
import { parsePlaygroundUrl, serializeTextInput } from "../playground/url.js";

/** @import { TextInput } from "../playground/url.js" */

/**
 * @typedef {object} Draft
 * @property {string} url the page's URL when the draft was saved
 * @property {TextInput} input the values of the form's fields
 * @property {boolean} isPending whether `input` was submitted but has no result yet, for example because the
 *   model is not downloaded
 * @property {string} remark the text in the note panel
 */

const STORAGE_KEY = `attention-gallery live draft ${location.pathname}`;

/**
 * Return the draft that was saved at this URL, after a reload or a history traversal.
 * @returns {Draft | undefined}
 */
export function loadDraft() {
  const draft = getSessionValue(STORAGE_KEY);
  return !isFreshVisit() && draft?.url === location.href ? draft : undefined;
}

/**
 * Restore `draft` into the form, and save a new draft after each edit and when the page is hidden.
 * @param {Draft | undefined} draft
 * @param {() => { submitted: TextInput | undefined, remark: string }} getPageState
 */
export function persistDraft(draft, getPageState) {
  const form = requireElement("#try", HTMLFormElement);
  const textField = requireElement("#try-text", HTMLTextAreaElement);
  const pairField = requireElement("#try-pair", HTMLTextAreaElement);
  if (draft) {
    [textField.value, pairField.value] = [draft.input.text, draft.input.pair];
    if (draft.input.pair) requireElement("details", HTMLDetailsElement, form).open = true;
    if (draft.isPending) form.requestSubmit();
  }

  function saveDraft() {
    const { submitted, remark } = getPageState();
    const input = { text: textField.value, pair: pairField.value };
    const isSubmitted =
      submitted !== undefined && serializeTextInput(submitted) === serializeTextInput(input);
    const isPending =
      isSubmitted && serializeTextInput(input) !== serializeTextInput(parsePlaygroundUrl(location).input);
    setSessionValue(
      STORAGE_KEY,
      /** @satisfies {Draft} */ ({ url: location.href, input, isPending, remark }),
    );
  }
  // Save on `input` and `submit` too, because a tab that runs out of memory gets no `pagehide` event.
  for (const type of ["input", "submit", "pagehide"]) addEventListener(type, saveDraft);
}
