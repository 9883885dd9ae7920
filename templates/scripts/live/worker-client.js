// The page's interface to the model worker.
/** @import { TextInput } from "../playground/url.js" */
/** @import { FailureCause, LiveModel, WorkerRequest, ModelOutput, WorkerMessage } from "./model.js" */

/** A failure of the worker. `kind` is its cause. */
export class WorkerError extends Error {
  /**
   * @param {FailureCause} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** A promise-based client of one worker. After a `WorkerError` it is unusable, and must be replaced. */
export class WorkerClient {
  #worker;
  /** @type {(message: WorkerMessage) => void} */
  #listener = () => {};

  /** @param {string} url the URL of the worker's script */
  constructor(url) {
    this.#worker = new Worker(url, { type: "module" });
    this.#worker.onmessage = ({ data }) => this.#listener(data);
    this.#worker.onerror = (event) => {
      event.preventDefault();
      // An error thrown inside the worker has a message. An event without one means that the worker's script
      // failed to load.
      const [cause, message] = event.message
        ? ["other", event.message]
        : ["download", "a script did not arrive"];
      this.#listener({ kind: "failed", cause: /** @type {FailureCause} */ (cause), message });
    };
  }

  /**
   * Download and start the model. Resolves to whether its files are all cached.
   * @param {LiveModel} model
   * @param {(bytes: number | null) => void} onProgress receives null once the download is complete
   */
  async start(model, onProgress) {
    const message = await this.#sendRequest({ kind: "start", model }, onProgress);
    return message.kind === "ready" && message.isCached;
  }

  /**
   * Run the model on `input`. Resolves to its output, or to an error message if the text is invalid.
   * Calls must not overlap.
   * @param {TextInput} input
   * @param {number} topK
   * @returns {Promise<ModelOutput | string>}
   */
  async runModel(input, topK) {
    const message = await this.#sendRequest({ kind: "run", input, topK }, () => {});
    return message.kind === "result"
      ? message.output
      : message.kind === "invalid-text"
        ? message.message
        : "";
  }

  /** Terminate the worker, which frees its memory, and reject the pending request. */
  stop() {
    this.#worker.terminate();
    this.#listener({ kind: "failed", cause: "stopped", message: "" });
  }

  /**
   * @param {WorkerRequest} request
   * @param {(bytes: number | null) => void} onProgress
   * @returns {Promise<WorkerMessage>}
   */
  #sendRequest(request, onProgress) {
    this.#worker.postMessage(request);
    return new Promise((resolve, reject) => {
      this.#listener = (message) => {
        if (message.kind === "progress") onProgress(message.bytes);
        else if (message.kind === "starting") onProgress(null);
        else if (message.kind === "failed") reject(new WorkerError(message.cause, message.message));
        else resolve(message);
      };
    });
  }
}
