// Stores a model's files between visits, with the Cache API. That API is unavailable in an insecure context.

/** @import { LiveModel } from "./model.js" */

/**
 * Return the name of a site's cache. It includes `baseUrl` so that sites on one origin, as on GitHub Pages,
 * get separate caches.
 * @param {string} baseUrl the URL of the model's directory
 */
const getCacheName = (baseUrl) => `attention-gallery ${baseUrl}`;

/**
 * Return the files of all parts of `model`.
 * @param {LiveModel} model
 */
export const listModelFiles = (model) => Object.values(model.parts).flat();

/**
 * Open or create the site's cache. Resolves to undefined if the Cache API is unavailable or fails.
 * @param {string} baseUrl
 */
export const openModelCache = async (baseUrl) =>
  globalThis.caches?.open(getCacheName(baseUrl)).catch(() => undefined);

/**
 * Delete the site's cache.
 * @param {string} baseUrl
 */
export const deleteModelCache = (baseUrl) => caches.delete(getCacheName(baseUrl));

/**
 * Return the total size of the files of `model` that are cached. This does not create the cache.
 * @param {string} baseUrl
 * @param {LiveModel} model
 */
export async function countCachedBytes(baseUrl, model) {
  const sizes = listModelFiles(model).map(async ({ name, size }) => {
    const cachedResponse = await globalThis.caches
      ?.match(baseUrl + name, { cacheName: getCacheName(baseUrl) })
      .catch(() => undefined);
    return cachedResponse ? size : 0;
  });
  return (await Promise.all(sizes)).reduce((sum, size) => sum + size);
}
