// The `explorer-figure` element. It is static until it nears the viewport, and only then loads its data.
// As a custom element, it also initializes when it is inserted after page load, as in a note that `HeadNotes`
// loads from a script.
import { DEFAULT_EMBEDDED_STATE, findComparisonSection } from "../comparison/state.js";
import { findItemIndex } from "../explorer/axes.js";
import { Explorer } from "../explorer/explorer.js";
import { createCompactLayout } from "../explorer/layouts.js";
import { DEFAULT_STATE, parseState, serializeState } from "../explorer/state.js";
import { getViewDescriptor } from "../explorer/views/registry.js";
import { createDiv } from "../shared/dom.js";
import { formatHeadName } from "../shared/heads.js";
import { loadSiteSource } from "../sources/site-source.js";
import { loadDataScript } from "../sources/data-scripts.js";
import { createChangeNotice, createLoadError } from "./figure-status.js";

/** @import { ComparisonState } from "../comparison/state.js" */
/** @import { ComparisonData, createEmbeddedComparison } from "../comparison/embedded-comparison.js" */
/** @import { Link } from "../explorer/selection.js" */
/** @import { ExplorerState } from "../explorer/state.js" */
/** @import { Store } from "../shared/store.js" */

/** @typedef {{ id: string, version: string, directoryUrl: string, state: string, links: Link[] }} FigureData */

const PRELOAD_MARGIN = "300px";
const VIEW_HEIGHT_PX = 400;

/** @type {IntersectionObserver | undefined} */
let viewportObserver;

const SCRIPT_URL = document.currentScript?.getAttribute("src") ?? "";
/** @type {Promise<unknown> | undefined} */
let comparisonScriptPromise;

/** Load compare.js, from this script's directory, on first use. Resolves to `createEmbeddedComparison`. */
const loadComparisonScript = () =>
  /** @type {Promise<typeof createEmbeddedComparison>} */ (
    comparisonScriptPromise ??= loadDataScript("comparison", SCRIPT_URL.replace(/site\.js$/, "compare.js"))
  );

/**
 * Return whether a figure in `state` shows its legend. An arcs view with a selected token and no options has
 * none: its weights are printed under the words, and a lesson would repeat the legend many times.
 * @param {ExplorerState} state
 */
const needsLegend = ({ view, token, norm, nospecial, nopunct, contrast, block }) =>
  !getViewDescriptor({ view }).drawsSentence ||
  token < 0 ||
  norm ||
  nospecial ||
  nopunct ||
  contrast ||
  block !== "all";

/**
 * Scroll a figure's view and its token buttons, but not the page, to center the selected token or cell.
 * @param {Element} container
 * @param {number} selectedIndex the index of the selected token among the displayed tokens or words, or -1
 */
function scrollToSelection(container, selectedIndex) {
  /**
   * @param {Element | null | undefined} element
   * @param {"left" | "top"} side
   */
  function centerElement(element, side) {
    const scrollContainer = element?.closest(".view-container, .strip");
    if (!element || !scrollContainer) return;
    const dimension = side === "left" ? "width" : "height";
    const [elementRect, containerRect] = [
      element.getBoundingClientRect(),
      scrollContainer.getBoundingClientRect(),
    ];
    scrollContainer.scrollBy({
      [side]:
        elementRect[side] + elementRect[dimension] / 2 - containerRect[side] - containerRect[dimension] / 2,
    });
  }
  /** @param {string} selector */
  const getSelectedElement = (selector) => container.querySelectorAll(selector)[selectedIndex];
  const cell = container.querySelector(".mark, .focus-cell:not([hidden])");
  centerElement(getSelectedElement(".strip button"), "top");
  centerElement(
    cell ??
      container.querySelector(".view-container .focused:not(.columns *)") ??
      getSelectedElement(".rows > *, .word"),
    "top",
  );
  centerElement(
    cell ?? container.querySelector(".columns .focused") ?? getSelectedElement(".columns > *"),
    "left",
  );
}

/**
 * Show `container` instead of the static figure. `container` is taller, so scroll the page to keep the target
 * of the URL fragment at the same viewport position.
 * @param {Element} container
 */
function replaceStaticFigure(container) {
  const linkTarget = findComparisonSection(location.hash) ?? document.querySelector(":target");
  const getTargetTop = () => linkTarget?.getBoundingClientRect().top ?? Infinity;
  const previousTop = getTargetTop();
  container.classList.add("drawn");
  if (Math.abs(previousTop) < innerHeight / 2) scrollBy(0, getTargetTop() - previousTop);
}

class ExplorerFigure extends HTMLElement {
  /** @type {{ destroy(): void } | null} */
  #explorer = null;

  connectedCallback() {
    viewportObserver ??= new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting } of entries)
          if (isIntersecting && target instanceof ExplorerFigure) target.#start();
      },
      { rootMargin: PRELOAD_MARGIN },
    );
    // If this element was cloned from an interactive figure, remove the cloned children, which have no event
    // listeners. `#start` creates new ones.
    const copiedElements = this.querySelectorAll(":scope > :is(.live, .figure-error)");
    for (const copiedElement of copiedElements) copiedElement.remove();
    if (copiedElements.length) this.#updateLink(this.#parseData().state);
    viewportObserver.observe(this);
  }

  disconnectedCallback() {
    viewportObserver?.unobserve(this);
    this.#explorer?.destroy();
    this.#explorer = null;
  }

  #parseData() {
    return /** @type {FigureData | ComparisonData} */ (JSON.parse(this.dataset.figure ?? ""));
  }

  /**
   * Load the data and render the interactive figure. On failure, keep the static figure and show an error
   * message above it.
   */
  async #start() {
    viewportObserver?.unobserve(this);
    const data = this.#parseData();
    if ("sides" in data) return this.#startComparison(data);
    const source = await loadSiteSource(data, data.directoryUrl).catch(() => null);
    if (!this.isConnected || this.#explorer) return;
    if (!source) return this.#showLoadError("figure");

    const state = { ...(parseState(data.state, DEFAULT_STATE) ?? DEFAULT_STATE), panel: DEFAULT_STATE.panel };
    const container = this.appendChild(createDiv("live"));
    const explorer = new Explorer(container, source, {
      layout: createCompactLayout,
      state,
      claimedLinksByHead: { [formatHeadName(state)]: data.links },
      height: VIEW_HEIGHT_PX,
      onChange: (newState) => this.#updateLink(serializeState(newState, DEFAULT_STATE)),
    });
    this.#explorer = explorer;
    explorer.subscribe((currentState) => container.classList.toggle("plain", !needsLegend(currentState)));
    this.#addChangeNotice(container, explorer);
    await explorer.renderPromise;
    if (explorer.isDestroyed) return;
    if (!explorer.viewModel) return this.#showLoadError("figure");
    replaceStaticFigure(container);
    scrollToSelection(container, findItemIndex(explorer.viewModel.matrix.visibleItems, state.token));
  }

  /** @param {ComparisonData} data */
  async #startComparison(data) {
    /** @param {ComparisonState} state */
    const updateLink = (state) =>
      this.#updateLink(serializeState({ ...DEFAULT_EMBEDDED_STATE, ...state }, DEFAULT_EMBEDDED_STATE));
    const comparison = await loadComparisonScript()
      .then((createComparison) => createComparison(this, data, updateLink))
      // On failure, clear the cached promise, so that the next figure retries loading the script.
      .catch(() => (comparisonScriptPromise = undefined));
    if (!this.isConnected || this.#explorer) return;
    if (!comparison) return this.#showLoadError("comparison");
    this.#explorer = comparison;
    this.append(comparison.element);
    this.#addChangeNotice(comparison.element, comparison.store);
    const isDrawn = await comparison.open();
    if (this.#explorer !== comparison) return;
    if (!isDrawn) return this.#showLoadError("comparison");
    replaceStaticFigure(comparison.element);
    for (const stage of comparison.element.querySelectorAll(".stage")) {
      const tokenButtons = [...stage.querySelectorAll(".strip button")];
      const selectedButton =
        stage.querySelector(".strip .focused") ?? stage.querySelector(".strip button:has(.changed)");
      scrollToSelection(stage, selectedButton ? tokenButtons.indexOf(selectedButton) : -1);
    }
  }

  /** Return the caption's link to the full page. A comparison section has no caption. */
  #getLink() {
    const link = this.parentElement?.querySelector(":scope > figcaption .figure-link");
    return link instanceof HTMLAnchorElement ? link : undefined;
  }

  /** @param {string} fragment the state that the caption's link opens */
  #updateLink(fragment) {
    const link = this.#getLink();
    if (link) link.hash = fragment;
  }

  /**
   * @template {ExplorerState} FigureState
   * @param {Element} container
   * @param {Store<FigureState>} store
   */
  #addChangeNotice(container, store) {
    const link = this.#getLink();
    if (link) container.append(createChangeNotice(store, link));
  }

  /** @param {"comparison" | "figure"} kind */
  #showLoadError(kind) {
    this.prepend(createLoadError(kind));
  }
}

/** Register the `explorer-figure` custom element. */
export function defineFigures() {
  customElements.define("explorer-figure", ExplorerFigure);
}
