// The interactive token labels along one axis of the grid view or the lines view.
import { createDiv, createElement } from "../shared/dom.js";
import { findItemIndex } from "./axes.js";
import { selectToken } from "./selection.js";

/** @import { AxisItem } from "./axes.js" */
/** @import { Explorer } from "./explorer.js" */
/** @import { Focus } from "./selection.js" */

/**
 * Return the width at which a label is truncated, so that one long word cannot push the view off the screen.
 * @param {{ width: number }} availableSize
 */
export const getMaxLabelWidth = ({ width }) => Math.min(140, Math.floor(0.4 * width));

/**
 * Create the labels of one axis. Hovering over a label focuses its row or column, and a click selects it.
 * @param {Explorer} explorer
 * @param {AxisItem[]} items
 * @param {Focus["side"]} side
 * @param {{ width: number }} availableSize
 */
export function createAxisLabels(explorer, items, side, availableSize) {
  const labels = items.map((item) =>
    createElement(
      "bdi",
      { className: `${item.segment ? "second" : ""} ${item.change ?? ""}`, title: item.label },
      item.label,
    ),
  );
  const element = createDiv(`labels ${side}s`, ...labels);
  element.style.setProperty("--max-label-width", `${getMaxLabelWidth(availableSize)}px`);
  /** @param {Event} event */
  const findTargetItem = (event) => items.find((_, index) => labels[index] === event.target);
  element.onpointerover = (event) => {
    const item = findTargetItem(event);
    if (item) explorer.setHover({ token: item.start, side });
  };
  element.onpointerleave = () => explorer.setHover(null);
  element.onclick = (event) => {
    const item = findTargetItem(event);
    if (item) explorer.update(selectToken(explorer.entry, explorer.state, item, side));
  };

  /** @type {HTMLElement | undefined} */
  let focusedLabel;
  return {
    element,
    /**
     * Style the labels of `maskedItems` as causally masked, and reset the others.
     * @param {Set<AxisItem>} maskedItems
     */
    markMasked(maskedItems) {
      labels.forEach((label, index) => label.classList.toggle("masked", maskedItems.has(items[index])));
    },
    /**
     * Highlight the label of the focused token, or of the focused cell's column, if it is on this axis.
     * @param {Focus | null} focus
     */
    highlight(focus) {
      focusedLabel?.classList.remove("focused");
      focusedLabel = labels[findItemIndex(items, focus?.side === side ? focus.token : focus?.other)];
      focusedLabel?.classList.add("focused");
    },
  };
}
