// The prompt that states a live model's download size, waits for consent, and shows progress and errors.
import { requireElement } from "../shared/dom.js";
import { setSessionValue, getSessionValue } from "../shared/session-storage.js";
import { getErrorMessage } from "../shared/utils.js";
import { WorkerError, WorkerClient } from "./worker-client.js";
import { countCachedBytes, deleteModelCache, listModelFiles } from "./model-cache.js";

/** @import { LiveModel } from "./model.js" */

const FILE_URL_MESSAGE =
  "The model cannot run in a page that was opened as a file, since a browser lets such a page load nothing. " +
  "Open the published site, or serve this folder: python -m http.server";
const UNSUPPORTED_BROWSER_MESSAGE =
  "This browser cannot run the model: it needs WebAssembly with vector instructions, and that is missing or switched off.";
const CRASH_MESSAGE =
  "Last time, this page closed while the model was starting. The device may have too little memory.";
// The memory to assume if the browser has no `navigator.deviceMemory`. It is that property's upper bound.
const DEFAULT_DEVICE_MEMORY_GB = 8;

/** @param {number} bytes */
const formatMegabytes = (bytes) => Math.round(bytes / 1e6).toLocaleString("en");

/** The controller of the download prompt. It starts the worker, and provides it through `clientPromise`. */
export class DownloadPrompt {
  #container = requireElement("#download-prompt", HTMLElement);
  #requirementsText = requireElement("#download-requirements", HTMLElement);
  #startButton = requireElement("#download-start", HTMLButtonElement);
  #stopButton = requireElement("#download-stop", HTMLButtonElement);
  #progressBar = requireElement("#download-prompt progress", HTMLProgressElement);
  #progressText = requireElement("#download-size", HTMLElement);
  #status = requireElement("#download-status", HTMLElement);
  #errorMessage = requireElement("#download-error", HTMLElement);
  #runningNotice = requireElement("#model-status", HTMLElement);
  #baseUrl;
  #model;
  #totalBytes;
  /**
   * The session storage key of a flag that is set while the model starts.
   * A browser that runs out of memory may kill the page without an event, which leaves the flag set.
   */
  #crashFlagKey;
  #downloadLabel = this.#startButton.textContent;
  /** @type {WorkerClient | undefined} */
  #client;
  /** @type {(client: WorkerClient) => void} */
  #resolveClient = () => {};
  /** @type {Promise<WorkerClient>} Resolves once the model is running. */
  clientPromise = new Promise((resolve) => (this.#resolveClient = resolve));
  #isRunning = false;
  #initialization;

  /**
   * @param {string} baseUrl the URL of the model's directory
   * @param {LiveModel} model
   */
  constructor(baseUrl, model) {
    this.#baseUrl = baseUrl;
    this.#model = model;
    this.#totalBytes = listModelFiles(model).reduce((sum, { size }) => sum + size, 0);
    this.#crashFlagKey = `attention-gallery starting ${baseUrl}`;
    this.#stopButton.onclick = () => this.#client?.stop();
    requireElement("#clear-cache", HTMLButtonElement).onclick = () => this.#clearCache();
    addEventListener("pagehide", () => this.#client && setSessionValue(this.#crashFlagKey));
    this.#initialization = this.#initialize();
  }

  /** Focus the start button, if it is visible, and explain that the submitted text waits for the model. */
  async focusStartButton() {
    // Wait for `#initialize` to show the start button, since the user can submit a text before then.
    await this.#initialization;
    if (this.#isRunning || this.#startButton.hidden) return;
    this.#startButton.focus();
    this.#progressText.textContent = "Your sentence is read once the model is running.";
  }

  /**
   * Terminate the worker, which is unusable after `error`, and show the prompt to start the model again.
   * @param {unknown} error
   */
  async handleFailure(error) {
    this.#client?.stop();
    this.#client = undefined;
    setSessionValue(this.#crashFlagKey);
    if (this.#isRunning) this.clientPromise = new Promise((resolve) => (this.#resolveClient = resolve));
    this.#isRunning = false;
    const hadFocus = this.#container.contains(document.activeElement);
    await this.#showPrompt(this.#formatError(error));
    if (hadFocus) this.focusStartButton();
  }

  /**
   * Start the model if it is fully cached and no problem is expected. Otherwise show the prompt or an error.
   */
  async #initialize() {
    const { deviceMemory = DEFAULT_DEVICE_MEMORY_GB } = /** @type {{ deviceMemory?: number }} */ (navigator);
    if (location.protocol === "file:")
      [this.#errorMessage.textContent, this.#requirementsText.hidden] = [FILE_URL_MESSAGE, true];
    else if (getSessionValue(this.#crashFlagKey)) await this.#showPrompt(CRASH_MESSAGE);
    // `deviceMemory` is only approximate, so warn about low memory but still offer the start button.
    else if (deviceMemory * 2 ** 30 < this.#model.memory)
      await this.#showPrompt(this.#formatError(new WorkerError("memory", "")));
    else if ((await countCachedBytes(this.#baseUrl, this.#model)) === this.#totalBytes)
      await this.#startModel(true);
    else await this.#showPrompt("");
  }

  /** @param {unknown} error */
  #formatError(error) {
    const reason = getErrorMessage(error);
    return {
      stopped: "",
      browser: UNSUPPORTED_BROWSER_MESSAGE,
      download: `The download failed: ${reason}.`,
      memory: "This browser has too little memory for the model. Close other tabs, or use a larger computer.",
      other: `The model could not run in this browser: ${reason}`,
    }[error instanceof WorkerError ? error.kind : "other"];
  }

  /**
   * Show the button that downloads or starts the model, with `errorText` if it is not empty.
   * @param {string} errorText
   */
  async #showPrompt(errorText) {
    const cachedBytes = await countCachedBytes(this.#baseUrl, this.#model);
    const resumeLabel = `Download the rest (${formatMegabytes(Math.max(1e6, this.#totalBytes - cachedBytes))} MB)`;
    this.#startButton.textContent = !cachedBytes
      ? this.#downloadLabel
      : cachedBytes < this.#totalBytes
        ? resumeLabel
        : "Start the model";
    this.#startButton.onclick = () => this.#startModel(cachedBytes === this.#totalBytes);
    this.#errorMessage.textContent = errorText;
    this.#status.textContent = this.#progressText.textContent = "";
    this.#container.hidden = this.#requirementsText.hidden = this.#startButton.hidden = false;
    this.#runningNotice.hidden = this.#stopButton.hidden = this.#progressBar.hidden = true;
  }

  /** @param {boolean} isFullyCached whether all the model's files are in the cache */
  async #startModel(isFullyCached) {
    const hadFocus = document.activeElement === this.#startButton;
    [this.#startButton.hidden, this.#stopButton.hidden, this.#progressBar.hidden] = [true, false, false];
    this.#requirementsText.hidden = isFullyCached;
    this.#errorMessage.textContent = "";
    if (hadFocus) this.#stopButton.focus();
    this.#showProgress(isFullyCached ? null : 0);
    try {
      const client = (this.#client = new WorkerClient(this.#baseUrl + this.#model.scripts.worker));
      const isCached = await client.start(this.#model, (bytes) => {
        if (bytes === null) setSessionValue(this.#crashFlagKey, true);
        this.#showProgress(isFullyCached ? null : bytes);
      });
      setSessionValue(this.#crashFlagKey);
      if (this.#container.contains(document.activeElement)) requireElement("#try-text", HTMLElement).focus();
      requireElement("#model-cached", HTMLElement).hidden = !isCached;
      requireElement("#model-not-cached", HTMLElement).hidden = isCached;
      [this.#container.hidden, this.#runningNotice.hidden, this.#isRunning] = [true, false, true];
      this.#resolveClient(client);
    } catch (error) {
      await this.handleFailure(error);
    }
  }

  /** @param {number | null} bytes the number of bytes downloaded, or null while the model is starting */
  #showProgress(bytes) {
    const status = bytes === null ? "Starting the model…" : "Downloading the model…";
    if (this.#status.textContent !== status) this.#status.textContent = status;
    this.#progressText.textContent =
      bytes === null ? "" : `${formatMegabytes(bytes)} of ${formatMegabytes(this.#totalBytes)} MB`;
    if (bytes === null) this.#progressBar.removeAttribute("value");
    else this.#progressBar.value = bytes / this.#totalBytes;
  }

  async #clearCache() {
    await deleteModelCache(this.#baseUrl);
    requireElement("#model-cached", HTMLElement).hidden = true;
    requireElement("#model-not-cached", HTMLElement).hidden = false;
  }
}
