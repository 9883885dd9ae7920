// An explorer with all its data inline: a frame in a notebook, or a saved HTML file.
import { Explorer } from "../explorer/explorer.js";
import { configureFullLayout } from "../explorer/layouts.js";
import { createNotePanel } from "../explorer/components/note-panel.js";
import { DEFAULT_STATE } from "../explorer/state.js";
import { requireElement } from "../shared/dom.js";
import { createInlineSource } from "../sources/chunked-source.js";
import { bindArrowKeys } from "./arrow-keys.js";
import { createUrlBinding, readPageData } from "./page.js";

/** @import { EntrySnippet } from "../explorer/note-yaml.js" */
/** @import { InlineData } from "../sources/chunked-source.js" */

// The view has a fixed height. The frame grows to fit its content, so `innerHeight` cannot be used to size
// the view.
const VIEW_HEIGHT_PX = 560;

/** Render the explorer from the page's inline data, and resize the enclosing frame to fit it. */
export function startNotebookFrame() {
  const { snippet, ...data } = /** @type {InlineData & { snippet: EntrySnippet | null }} */ (readPageData());
  // Do not bind to the URL in a notebook's `about:srcdoc` frame, where setting the fragment would add entries
  // to the notebook's browser history.
  const urlBinding =
    location.protocol === "about:" ? undefined : createUrlBinding(DEFAULT_STATE, DEFAULT_STATE);
  const explorer = new Explorer(requireElement(".explorer-host", HTMLElement), createInlineSource(data), {
    layout: configureFullLayout(
      snippet ? { createNotePanel: (explorer) => createNotePanel(explorer, snippet) } : {},
    ),
    state: urlBinding?.read() ?? DEFAULT_STATE,
    onChange: urlBinding?.write,
    height: VIEW_HEIGHT_PX,
  });
  urlBinding?.watch((state) => explorer.setState(state));
  bindArrowKeys(explorer, explorer.element);

  // Cast rather than test with `instanceof HTMLElement`, which is false for an element of the parent window.
  const frame = /** @type {HTMLElement | null} */ (window.frameElement);
  new ResizeObserver(() => frame?.style.setProperty("height", `${document.body.offsetHeight + 2}px`)).observe(
    document.body,
  );
}
