// The entry point of a live site's worker. It downloads and runs the model off the main thread.
import { downloadModel, DownloadError } from "./live/download.js";
import { ModelRunner } from "./live/runner.js";
import { InvalidTextError } from "./live/text/normalization.js";
import { getErrorMessage } from "./shared/utils.js";

/** @import { FailureCause, LiveModel, WorkerRequest, WorkerMessage } from "./live/model.js" */

// templates/live/run.js imports `ModelRunner` from this bundle, to verify the model during a build.
export { ModelRunner };

const BASE_URL = new URL(".", import.meta.url).href;
const WASM_PAGE_BYTES = 65_536;
const PROGRESS_INTERVAL_BYTES = 500_000;
// The smallest WebAssembly module that contains a SIMD instruction.
const SIMD_TEST_MODULE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 15, 11,
];

class UnsupportedBrowserError extends Error {}

/** @type {ModelRunner | undefined} */
let runner;

/**
 * @param {WorkerMessage} message
 * @param {Transferable[]} transfer
 */
const sendMessage = (message, transfer = []) => postMessage(message, { transfer });

/**
 * Throw if the browser lacks WebAssembly SIMD, or cannot allocate the weights. Runs before the download.
 * @param {LiveModel} model
 */
function checkBrowserSupport(model) {
  if (!globalThis.WebAssembly?.validate(new Uint8Array(SIMD_TEST_MODULE)))
    throw new UnsupportedBrowserError();
  // Test whether memory for the float32 weights can be allocated. If not, this throws a `RangeError`.
  new WebAssembly.Memory({ initial: Math.ceil((4 * model.parameters) / WASM_PAGE_BYTES) });
}

/** @param {string} name */
const importScript = (name) =>
  import(BASE_URL + name).catch(() => {
    throw new DownloadError("a script did not arrive");
  });

/**
 * Download the model, create `runner` and warm it up, because the first inference is the slowest.
 * @param {LiveModel} model
 */
async function startModel(model) {
  checkBrowserSupport(model);
  let reportedBytes = 0;
  const { parts, isCached } = await downloadModel(BASE_URL, model, (bytes) => {
    if (Math.abs(bytes - reportedBytes) >= PROGRESS_INTERVAL_BYTES)
      sendMessage({ kind: "progress", bytes: (reportedBytes = bytes) });
  });
  sendMessage({ kind: "starting" });
  runner = await ModelRunner.create(model, parts, importScript);
  await runner.runModel({ text: "The first reading is the slowest.", pair: "" }, 1);
  sendMessage({ kind: "ready", isCached });
}

/**
 * @param {unknown} error
 * @returns {FailureCause}
 */
function getFailureCause(error) {
  if (error instanceof DownloadError) return "download";
  if (error instanceof UnsupportedBrowserError) return "browser";
  return error instanceof RangeError || /memory|alloc/i.test(getErrorMessage(error)) ? "memory" : "other";
}

/** @param {MessageEvent<WorkerRequest>} event */
async function handleRequest({ data: request }) {
  try {
    if (request.kind === "start") return await startModel(request.model);
    if (!runner) throw new Error("the model has not started");
    const output = await runner.runModel(request.input, request.topK);
    sendMessage({ kind: "result", output }, [output.attention.buffer]);
  } catch (error) {
    const message = getErrorMessage(error);
    sendMessage(
      error instanceof InvalidTextError
        ? { kind: "invalid-text", message }
        : { kind: "failed", cause: getFailureCause(error), message },
    );
  }
}

globalThis.onmessage = handleRequest;
