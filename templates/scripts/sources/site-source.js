// The `DataSource` for an entry of a built site, whose chunks are data scripts in the entry's directory.
import { createChunkedSource } from "./chunked-source.js";
import { loadDataScript } from "./data-scripts.js";

/** @import { ChunkedEntry } from "./chunked-source.js" */

/**
 * `version` changes whenever the entry's data does. A short entry embeds its weights in `chunks` and, on its
 * own page, its thumbnails as a data URL.
 * @typedef {ChunkedEntry & { version: string, thumbnails?: string, chunks?: Record<string, unknown> }} SiteEntry
 */

/**
 * Return a source that loads the chunks of `entry` on demand.
 * @param {SiteEntry} entry
 * @param {string} directoryUrl the entry's directory, ending in a slash, or "" for the page's own
 */
export const createSiteSource = (entry, directoryUrl) =>
  createChunkedSource(
    entry,
    entry.thumbnails ?? `${directoryUrl}overview.png`,
    async (name) =>
      entry.chunks?.[name] ??
      loadDataScript(`${entry.version}/${name}`, `${directoryUrl}data/${name}.js?${entry.version}`),
  );

/**
 * Load an entry that the page does not embed, and return its source.
 * @param {{ id: string, version: string }} sentence
 * @param {string} directoryUrl as in `createSiteSource`
 */
export async function loadSiteSource({ id, version }, directoryUrl) {
  const entry = /** @type {SiteEntry} */ (
    await loadDataScript(id, `${directoryUrl}data/entry.js?${version}`)
  );
  return createSiteSource(entry, directoryUrl);
}
