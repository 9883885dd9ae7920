// The entry point of try.html in a live site, where the model runs in the user's browser.
import { createNotePanel } from "./explorer/components/note-panel.js";
import { loadDraft, persistDraft } from "./live/draft-storage.js";
import { DownloadPrompt } from "./live/download-prompt.js";
import { renderPredictions } from "./live/predictions.js";
import { createLiveSource } from "./live/source.js";
import { readPageData } from "./pages/page.js";
import { createDiv, createElement, requireElement } from "./shared/dom.js";
import { PlaygroundPage } from "./playground/page.js";

/** @import { LiveModel } from "./live/model.js" */
/** @import { TaskMessages } from "./live/predictions.js" */
/** @import { Entry } from "./sources/source.js" */
/** @import { TextInput } from "./playground/url.js" */
/** @import { PlaygroundResult } from "./playground/page.js" */

/**
 * @typedef {object} LivePageData
 * @property {string} directoryUrl the URL of the model's directory, relative to the page
 * @property {LiveModel} model
 * @property {Entry} entry an entry of this model, with no tokens
 * @property {TaskMessages} messages
 * @property {number} topK
 * @property {string[][]} galleryPages the text and the page URL of each gallery sentence
 */

const PASTE_INSTRUCTIONS =
  "A new entry for the gallery file, under “sentences”. The note is tested when the gallery is next built.";

const {
  directoryUrl: modelDirectory,
  model,
  entry,
  messages,
  topK,
  galleryPages,
} = /** @type {LivePageData} */ (readPageData());
const downloadPrompt = new DownloadPrompt(new URL(modelDirectory, location.href).href, model);
const draft = loadDraft();

/** @type {TextInput | undefined} */
let latestInput;
/**
 * @type {HTMLTextAreaElement | undefined} The latest note panel's text area, whose text is copied into the
 *   next input's panel.
 */
let remarkField;
/** @type {Promise<unknown>} */
let runQueue = Promise.resolve();

const getRemark = () => remarkField?.value ?? draft?.remark ?? "";

/**
 * Wait until the model has started, then run it on `input`. Rejects if a newer input has superseded it.
 * @param {TextInput} input
 * @returns {Promise<PlaygroundResult>}
 */
async function runWhenReady(input) {
  const client = await downloadPrompt.clientPromise;
  if (input !== latestInput) throw new Error("A newer input superseded this one.");
  const output = await client.runModel(input, topK).catch(async (error) => {
    await downloadPrompt.handleFailure(error);
    return "the model stopped while it was reading this text";
  });
  if (typeof output === "string") throw new Error(output);
  return {
    source: createLiveSource(entry, model.scoreScale, output),
    initialState: null,
    predictionNodes: renderPredictions(model, messages, output),
    segments: output.segments,
  };
}

new PlaygroundPage({
  // A browser never sends the URL fragment to a server, so the user's sentence stays private.
  textLocation: "fragment",
  runModel(input) {
    latestInput = input;
    const resultPromise = runQueue.then(() => runWhenReady(input));
    runQueue = resultPromise.catch(() => {});
    return resultPromise;
  },
  createNotePanel(explorer, { text, pair }) {
    const pageUrl = galleryPages.find(([galleryText]) => galleryText === explorer.entry.text)?.[1];
    if (pageUrl) {
      const link = createElement("a", { href: pageUrl }, "its page");
      return createDiv(
        "panel",
        createElement("p", {}, "The gallery has this sentence already. Add your note on ", link, "."),
      );
    }
    /** @type {Record<string, string>} */
    const fields = pair ? { text, pair } : { text };
    const panel = createNotePanel(explorer, {
      fields,
      notes: {},
      indent: 2,
      instruction: PASTE_INSTRUCTIONS,
    });
    const remark = /** @type {HTMLTextAreaElement} */ (panel.querySelector(".remark"));
    [remark.value, remarkField] = [getRemark(), remark];
    // Trigger the panel's `input` handler, which regenerates the YAML with the restored remark.
    remark.dispatchEvent(new Event("input"));
    return panel;
  },
});
requireElement("#try", HTMLFormElement).addEventListener("submit", () => downloadPrompt.focusStartButton());
persistDraft(draft, () => ({ submitted: latestInput, remark: getRemark() }));
