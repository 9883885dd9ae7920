// `PlaygroundPage` controls try.html, which shows the model's output for a text that is not in the gallery.
// A `PlaygroundBackend` runs the model: on the preview server, or in the browser of a live site.
import { Explorer } from "../explorer/explorer.js";
import { configureFullLayout } from "../explorer/layouts.js";
import { DEFAULT_STATE, parseState } from "../explorer/state.js";
import { bindArrowKeys } from "../pages/arrow-keys.js";
import { requireElement } from "../shared/dom.js";
import { getErrorMessage } from "../shared/utils.js";
import { parsePlaygroundUrl, serializeTextInput, formatPlaygroundUrl } from "./url.js";
import { renderMaskableWords } from "./word-buttons.js";
import { remapSelection } from "./selection-mapping.js";

/** @import { ExplorerState } from "../explorer/state.js" */
/** @import { DataSource } from "../sources/source.js" */
/** @import { TextLocation, TextInput } from "./url.js" */
/** @import { TextPiece } from "./word-buttons.js" */

/**
 * @typedef {object} PlaygroundResult
 * @property {DataSource} source
 * @property {ExplorerState | null} initialState used if neither the previous result nor the URL has a state
 * @property {Node[]} predictionNodes the rendered predictions and tokens
 * @property {TextPiece[][]} segments
 * @property {() => void} [onShown] called once the result is displayed
 * @property {() => Promise<DataSource>} [loadFullSource] loads a source that also has ablation effects, to
 *   replace `source` after the first draw
 */

/**
 * @typedef {object} PlaygroundBackend
 * @property {TextLocation} textLocation
 * @property {(input: TextInput) => Promise<PlaygroundResult>} runModel rejects with a message for the user
 * @property {(explorer: Explorer, input: TextInput) => HTMLElement} createNotePanel
 * @property {() => void} [onOutdated] called when the text fields no longer match the displayed result
 */

// A text with more characters than this is displayed in a smaller font.
const LONG_TEXT_CHARACTERS = 140;

/** The controller of try.html: its form, its URL and history, and the explorer of the current result. */
export class PlaygroundPage {
  #textField = requireElement("#try-text", HTMLTextAreaElement);
  #pairField = requireElement("#try-pair", HTMLTextAreaElement);
  #errorMessage = requireElement("#try-error", HTMLElement);
  #result = requireElement("#try-result", HTMLElement);
  #host = requireElement(".explorer-host", HTMLElement);
  #backend;
  /** @type {Map<string, string>} */
  #maskedWords = new Map();
  /** @type {{ input: TextInput, explorer: Explorer } | undefined} */
  #current;
  /** @type {TextInput | undefined} The latest request. A response for any other input is stale. */
  #requestedInput;

  /** @param {PlaygroundBackend} backend */
  constructor(backend) {
    this.#backend = backend;
    requireElement("#try", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      this.readInput();
    };
    this.#textField.onkeydown = this.#pairField.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#textField.form?.requestSubmit();
    };
    this.#textField.oninput = this.#pairField.oninput = () => backend.onOutdated?.();
    addEventListener("popstate", () => this.#syncWithUrl());
    this.#syncWithUrl();
    if (!this.#textField.value) this.#textField.focus();

    const getExplorer = () => this.#current?.explorer;
    const storeProxy = {
      get state() {
        return getExplorer()?.state ?? DEFAULT_STATE;
      },
      update: (/** @type {Partial<ExplorerState>} */ change) => getExplorer()?.update(change),
    };
    bindArrowKeys(storeProxy, this.#host);
  }

  /** Run the model on the text fields' values, as Enter does. */
  readInput() {
    this.#maskedWords.clear();
    return this.#runAndRender({ text: this.#textField.value, pair: this.#pairField.value });
  }

  /**
   * Run the model if the text fields differ from the displayed input.
   * Rejects if the model fails, or if the edit removed a word from one of the note's selected links.
   */
  async syncWithInput() {
    if (this.#isInputShown() && this.#current?.input === this.#requestedInput) return;
    const countCells = () => (this.#current?.explorer.state.cells ?? "").split("_").filter(Boolean).length;
    const previousCellCount = countCells();
    await this.readInput();
    if (!this.#isInputShown())
      throw new Error(
        `Nothing was saved: ${this.#errorMessage.textContent || "the sentence is still being edited."}`,
      );
    if (countCells() < previousCellCount)
      throw new Error(
        "Nothing was saved: a picked word is no longer in the sentence. Check the cells, and save again.",
      );
  }

  #isInputShown() {
    const input = this.#current?.input;
    return input?.text === this.#textField.value && input.pair === this.#pairField.value;
  }

  /**
   * Show the message of `error` under the form.
   * @param {unknown} error
   */
  showError(error) {
    this.#errorMessage.textContent = getErrorMessage(error);
  }

  #syncWithUrl() {
    const { input, state } = parsePlaygroundUrl(location);
    if (this.#current && serializeTextInput(input) === serializeTextInput(this.#current.input)) {
      if (state) this.#current.explorer.setState(state);
      return;
    }
    this.#maskedWords.clear();
    this.#setFields(input);
    if (input.text) return void this.#runAndRender(input, { state });
    this.#current?.explorer.destroy();
    this.#current = this.#requestedInput = undefined;
    this.#result.hidden = true;
    this.#backend.onOutdated?.();
  }

  /** @param {TextInput} input */
  #setFields({ text, pair }) {
    [this.#textField.value, this.#pairField.value] = [text, pair];
    const details = this.#pairField.closest("details");
    if (pair && details) [details.open, details.hidden] = [true, false];
  }

  /**
   * Run the model on `input`, display the result and update the URL, unless a newer request supersedes it.
   * @param {TextInput} input
   * @param {{ state: ExplorerState | null }} [fromUrl] present if `input` comes from the URL
   */
  async #runAndRender(input, fromUrl) {
    this.#requestedInput = input;
    this.#result.ariaBusy = "true";
    try {
      const result = await this.#backend.runModel(input);
      if (input !== this.#requestedInput) return;
      const [previousExplorer, currentUrl] = [this.#current?.explorer, parsePlaygroundUrl(location)];
      const remappedState =
        previousExplorer && !fromUrl
          ? remapSelection(previousExplorer.state, previousExplorer.entry.spans, result.source.entry.spans)
          : null;
      const isSameInput = serializeTextInput(input) === serializeTextInput(currentUrl.input);
      const state =
        remappedState ?? (isSameInput ? currentUrl.state : null) ?? result.initialState ?? DEFAULT_STATE;
      history[isSameInput ? "replaceState" : "pushState"](null, "", this.#getUrl(input, state));
      this.#renderText(result);
      const { renderPromise } = this.#createExplorer(input, result.source, state);
      result.onShown?.();
      // The user may have edited the text fields while the model was running.
      if (!this.#isInputShown()) this.#backend.onOutdated?.();
      const { loadFullSource } = result;
      if (loadFullSource)
        renderPromise.then(() => requestAnimationFrame(() => this.#replaceSource(input, loadFullSource)));
    } catch (error) {
      if (input !== this.#requestedInput) return;
      this.showError(error);
      this.#backend.onOutdated?.();
    }
    this.#result.ariaBusy = "false";
  }

  /**
   * @param {TextInput} input
   * @param {ExplorerState} state
   */
  #getUrl(input, state) {
    return (
      location.origin + location.pathname + formatPlaygroundUrl(input, state, this.#backend.textLocation)
    );
  }

  /**
   * Display the result's text as maskable words, and its predictions.
   * @param {PlaygroundResult} result
   */
  #renderText({ source, segments, predictionNodes }) {
    const text = requireElement(".try-result-text", HTMLElement);
    const words = renderMaskableWords(segments, this.#maskedWords, async ([text, pair = ""], id) => {
      this.#setFields({ text, pair });
      await this.#runAndRender({ text, pair });
      document.getElementById(id)?.focus();
    });
    text.replaceChildren(...words);
    text.classList.toggle("long", source.entry.text.length > LONG_TEXT_CHARACTERS);
    requireElement(".sentence-summary", Element).replaceChildren(...predictionNodes);
    this.#errorMessage.textContent = "";
    this.#result.hidden = false;
  }

  /**
   * @param {TextInput} input
   * @param {DataSource} source
   * @param {ExplorerState} state
   */
  #createExplorer(input, source, state) {
    this.#current?.explorer.destroy();
    const explorer = new Explorer(this.#host, source, {
      state,
      onChange: (newState) => history.pushState(null, "", this.#getUrl(input, newState)),
      layout: configureFullLayout({
        createNotePanel: (explorer) => this.#backend.createNotePanel(explorer, input),
        getStateUrl: (newState) => this.#getUrl(input, newState),
      }),
    });
    // Disable the word buttons while the note or find panel is open. The user is then selecting the words of
    // a link, and a click on one of these buttons would mask the word instead.
    explorer.subscribe(({ panel }) => {
      const wordButtons = requireElement(".try-result-text", HTMLElement).querySelectorAll("button");
      for (const button of wordButtons) button.disabled = panel === "note" || panel === "find";
    });
    this.#current = { input, explorer };
    return explorer;
  }

  /**
   * Recreate the explorer with the source from `loadFullSource`, since an explorer cannot change its source.
   * The state and the keyboard focus are retained.
   * @param {TextInput} input
   * @param {() => Promise<DataSource>} loadFullSource
   */
  async #replaceSource(input, loadFullSource) {
    if (input !== this.#requestedInput) return;
    try {
      const source = await loadFullSource();
      if (input !== this.#requestedInput || !this.#current) return;
      const host = this.#host;
      const listControls = () => [...host.querySelectorAll("button, textarea, select, input, [tabindex]")];
      const focusedElement = document.activeElement;
      const focusIndex = listControls().findIndex((control) => control === focusedElement);
      // Keep the host's height while the explorer is replaced, so that the page does not scroll.
      host.style.minHeight = `${host.offsetHeight}px`;
      await this.#createExplorer(input, source, parseState(location.hash, DEFAULT_STATE) ?? DEFAULT_STATE)
        .renderPromise;
      host.style.minHeight = "";
      const focusTarget = focusedElement?.isConnected ? focusedElement : listControls()[focusIndex];
      if (focusIndex >= 0 && focusTarget instanceof HTMLElement) focusTarget.focus({ preventScroll: true });
    } catch (error) {
      if (input === this.#requestedInput) this.showError(error);
    }
  }
}
