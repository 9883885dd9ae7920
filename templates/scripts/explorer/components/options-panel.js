// The options panel: the checkboxes that transform the matrix and, for a sentence pair, the buttons that
// select which text supplies the queries and which the keys.
import { createDiv, createElement } from "../../shared/dom.js";
import { createButtonGroup, createMatrixCheckboxes } from "../controls.js";
import { isSentencePair } from "../state.js";
import { getViewDescriptor, supportsOption } from "../views/registry.js";

/** @import { ComponentFactory } from "../explorer.js" */
/** @import { ExplorerState } from "../state.js" */

/** @type {[block: ExplorerState["block"], label: string][]} */
const BLOCK_OPTIONS = [
  ["all", "Both segments"],
  ["AA", "A → A"],
  ["AB", "A → B"],
  ["BA", "B → A"],
  ["BB", "B → B"],
];

/**
 * Create the options panel.
 * @type {ComponentFactory}
 */
export function createOptionsPanel(explorer) {
  const blockSelector = createButtonGroup(explorer, "block", BLOCK_OPTIONS, {
    label: "Segments",
    small: true,
  });
  const disabledReason = createElement("p");
  explorer.subscribe((state) => {
    const { label, showsSingleQuery } = getViewDescriptor(state);
    blockSelector.hidden = !isSentencePair(explorer.entry) || !supportsOption(state, "block");
    disabledReason.hidden = !showsSingleQuery;
    if (showsSingleQuery)
      disabledReason.textContent = `“${label}” follows one token’s plain row, so these do not apply.`;
  });
  const checkboxes = createMatrixCheckboxes(explorer, explorer.entry);
  return createDiv("panel panel-options", ...checkboxes, blockSelector, disabledReason);
}
