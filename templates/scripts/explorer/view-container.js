// The `ViewContainer`: the scrolling element that holds an explorer's current view.
import { createElement } from "../shared/dom.js";
import { formatHeadName } from "../shared/heads.js";
import { getAxesKey } from "./axes.js";
import { getViewDescriptor } from "./views/registry.js";

/** @import { Explorer } from "./explorer.js" */
/** @import { Focus } from "./selection.js" */
/** @import { ViewModel } from "./view-model.js" */
/** @import { View } from "./views/view.js" */

/**
 * The height available to a view, in pixels, or a function that computes it. Undefined selects the default.
 * @typedef {number | ((container: HTMLElement) => number | undefined)} ViewHeight
 */

/** The largest view that fits on an A4 or Letter page, in CSS pixels. */
const MAX_PRINT_SIZE = { width: 680, height: 700 };

const getDefaultHeight = () => Math.max(420, Math.min(0.8 * innerHeight, innerHeight - 190));

/** Holds the current view, and recreates it only when its kind, axes, zoom or available width change. */
export class ViewContainer {
  element = createElement("div", {
    className: "view-container",
    tabIndex: 0,
    role: "group",
    ariaLabel: "Attention",
  });
  /** @type {{ contentKey: string, sizeKey: string, view: View } | null} */
  #current = null;
  #width = 0;
  #redrawFrameId = 0;
  #explorer;
  #height;
  #resizeObserver;
  #listenerController = new AbortController();

  /**
   * @param {Explorer} explorer
   * @param {ViewHeight | undefined} height
   * @param {() => void} redraw called when the container's width has changed
   */
  constructor(explorer, height, redraw) {
    this.#explorer = explorer;
    this.#height = height;
    this.#resizeObserver = new ResizeObserver(() => {
      const width = this.element.offsetWidth;
      if (!this.#width || !width || width === this.#width) return;
      this.#width = width;
      cancelAnimationFrame(this.#redrawFrameId);
      this.#redrawFrameId = requestAnimationFrame(redraw);
    });
    this.#resizeObserver.observe(this.element);
    addEventListener("beforeprint", () => this.#scaleForPrint(), { signal: this.#listenerController.signal });
    // Prevent a click from focusing the container, so that the arrow keys still select another attention
    // head. The Tab key does focus the container, and the arrow keys then scroll it.
    this.element.onmousedown = (event) => {
      event.preventDefault();
      if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
      window.focus();
    };
  }

  /**
   * Draw `viewModel`, and return the view that drew it.
   * @param {ViewModel} viewModel
   */
  draw(viewModel) {
    const { state } = viewModel;
    this.#width ||= this.element.offsetWidth;
    const contentKey = `${getAxesKey(state)} ${state.view}`;
    const sizeKey = `${state.zoom} ${this.#width}`;
    if (this.#current?.contentKey !== contentKey || this.#current.sizeKey !== sizeKey) {
      const descriptor = getViewDescriptor(state);
      const center =
        this.#current?.contentKey === contentKey ? this.#measureCenter(this.#current.view) : null;
      const requestedHeight = typeof this.#height === "function" ? this.#height(this.element) : this.#height;
      const availableSize = { width: this.#width, height: requestedHeight ?? getDefaultHeight() };
      const maxHeight = descriptor.showsWholeLayer ? "none" : `${availableSize.height + 8}px`;
      this.element.style.setProperty("--picture-height", maxHeight);
      const view = descriptor.create(this.#explorer, viewModel, availableSize);
      this.#current = { contentKey, sizeKey, view };
      this.element.replaceChildren(view.element);
      if (center) this.#scrollToCenter(center, view);
    }
    this.#current.view.draw(viewModel);
    this.element.ariaBusy = "false";
    this.element.dataset.drawn = formatHeadName(state);
    return this.#current.view;
  }

  /**
   * Return the point at the container's center, as fractions of the view's `zoomTarget`, and that element's
   * size.
   * @param {View} view
   */
  #measureCenter({ zoomTarget }) {
    if (!zoomTarget) return null;
    const container = this.element.getBoundingClientRect();
    const { x, y, width, height } = zoomTarget.getBoundingClientRect();
    if (!width || !height) return null;
    return {
      x: (container.x + container.width / 2 - x) / width,
      y: (container.y + container.height / 2 - y) / height,
      width,
      height,
    };
  }

  /**
   * Scroll so that `point`, an earlier result of `#measureCenter`, is at the container's center again.
   * @param {{ x: number, y: number }} point
   * @param {View} view
   */
  #scrollToCenter({ x, y }, view) {
    const center = this.#measureCenter(view);
    if (center) this.element.scrollBy((x - center.x) * center.width, (y - center.y) * center.height);
  }

  /** Scale a large view down to fit the page, since a printout cannot scroll. */
  #scaleForPrint() {
    if (!this.#current) return;
    const { element, zoomTarget } = this.#current.view;
    const { width, height } = element.getBoundingClientRect();
    const scale = Math.min(1, MAX_PRINT_SIZE.width / width, zoomTarget ? MAX_PRINT_SIZE.height / height : 1);
    this.element.style.setProperty("--print-scale", String(scale));
  }

  /**
   * Highlight `focus` in the current view.
   * @param {Focus | null} focus
   * @param {ViewModel} viewModel
   */
  highlight(focus, viewModel) {
    this.#current?.view.highlight?.(focus, viewModel);
  }

  /** Mark the container as loading, until the next `draw` or `showError`. */
  showBusy() {
    this.element.ariaBusy = "true";
  }

  /**
   * Replace the view with an error message.
   * @param {string} message
   */
  showError(message) {
    this.#current = null;
    delete this.element.dataset.drawn;
    this.element.ariaBusy = "false";
    this.element.replaceChildren(createElement("p", { role: "alert" }, message));
  }

  /** Remove the view and the container's listeners. */
  destroy() {
    this.#resizeObserver.disconnect();
    this.#listenerController.abort();
    cancelAnimationFrame(this.#redrawFrameId);
    this.#current = null;
    this.element.replaceChildren();
  }
}
