// Downloads a model's files. Each is cached on arrival, so an interrupted download can resume.
import { listModelFiles, openModelCache } from "./model-cache.js";

/** @import { LiveFile, LiveModel, ModelPartName } from "./model.js" */

const MAX_ATTEMPT_COUNT = 3;
// The delay before a retry is this value times the number of failed attempts.
const RETRY_DELAY_MS = 500;
// A download attempt is aborted after this long without receiving data.
const STALL_TIMEOUT_MS = 30_000;

/** A failure to download a model file or script. Its message is shown to the user. */
export class DownloadError extends Error {}

/**
 * Read the body of `response` into `buffer`. Throws unless its status, size and hash match `file`.
 * @param {Response} response
 * @param {LiveFile} file
 * @param {Uint8Array<ArrayBuffer>} buffer
 * @param {(bytes: number) => void} onProgress
 */
async function readResponse(response, file, buffer, onProgress) {
  if (response.status === 404) throw new Error("the site no longer has this model; reload the page");
  if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
  const reader = response.body.getReader();
  let receivedBytes = 0;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    if (receivedBytes + chunk.value.length <= buffer.length) buffer.set(chunk.value, receivedBytes);
    receivedBytes += chunk.value.length;
    if (receivedBytes > buffer.length) break;
    onProgress(receivedBytes);
  }
  if (receivedBytes !== file.size || !(await hasHash(buffer, file.sha256)))
    throw new Error("a file arrived damaged");
}

/**
 * Return whether `bytes` has the hex digest `sha256`. Always true in an insecure context, where
 * `crypto.subtle` is unavailable.
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {string} sha256
 */
async function hasHash(bytes, sha256) {
  if (!crypto.subtle) return true;
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") === sha256;
}

/**
 * Download `file` into `buffer`. Throws a `DownloadError` after `MAX_ATTEMPT_COUNT` failed attempts.
 * @param {string} url
 * @param {LiveFile} file
 * @param {Uint8Array<ArrayBuffer>} buffer
 * @param {(bytes: number) => void} onProgress
 */
async function fetchFile(url, file, buffer, onProgress) {
  for (let attempt = 1; ; attempt++) {
    const abortController = new AbortController();
    let timer = setTimeout(() => abortController.abort(), STALL_TIMEOUT_MS);
    try {
      // Bypass the HTTP cache, which would store a second copy and might return a corrupt one.
      await readResponse(
        await fetch(url, { cache: "no-store", signal: abortController.signal }),
        file,
        buffer,
        (bytes) => {
          clearTimeout(timer);
          timer = setTimeout(() => abortController.abort(), STALL_TIMEOUT_MS);
          onProgress(bytes);
        },
      );
      return;
    } catch (error) {
      const isValidationError = error instanceof Error && error.name === "Error";
      if (attempt === MAX_ATTEMPT_COUNT)
        throw new DownloadError(isValidationError ? error.message : "the connection broke");
    } finally {
      clearTimeout(timer);
      abortController.abort();
    }
    await new Promise((resolve) => setTimeout(resolve, attempt * RETRY_DELAY_MS));
  }
}

/** @param {Promise<unknown>} promise */
const isFulfilled = (promise) =>
  promise.then(
    () => true,
    () => false,
  );

/**
 * Return the bytes of each of `model.parts`, from the cache or the network, and whether all files are now
 * cached.
 * Cached files that `model` does not list are deleted.
 * @param {string} baseUrl the URL of the model's directory
 * @param {LiveModel} model
 * @param {(bytes: number) => void} onProgress
 */
export async function downloadModel(baseUrl, model, onProgress) {
  const cache = await openModelCache(baseUrl);
  const fileUrls = listModelFiles(model).map(({ name }) => baseUrl + name);
  for (const request of (await cache?.keys()) ?? [])
    if (!fileUrls.includes(request.url)) await cache?.delete(request);

  const parts = /** @type {Record<ModelPartName, Uint8Array>} */ ({});
  let [completedBytes, isCached] = [0, true];
  for (const [partName, files] of Object.entries(model.parts)) {
    const partBytes = new Uint8Array(files.reduce((sum, { size }) => sum + size, 0));
    let offset = 0;
    for (const file of files) {
      const [url, buffer] = [baseUrl + file.name, partBytes.subarray(offset, (offset += file.size))];
      /** @param {number} bytes */
      const reportProgress = (bytes) => onProgress(completedBytes + bytes);
      const cachedResponse = await cache?.match(url);
      if (
        !cachedResponse ||
        !(await isFulfilled(readResponse(cachedResponse, file, buffer, reportProgress)))
      ) {
        await fetchFile(url, file, buffer, reportProgress);
        // A failed cache write, as on a full disk, must not prevent the model from running.
        if (!cache || !(await isFulfilled(cache.put(url, new Response(buffer))))) isCached = false;
      }
      completedBytes += file.size;
    }
    parts[/** @type {ModelPartName} */ (partName)] = partBytes;
  }
  return { parts, isCached };
}
