// The legend under a view: how to read it, what it omits or transforms, its color scale and the zoom buttons.
import { THEME_PALETTE } from "../../shared/colors.js";
import { createButton, createDiv, createElement } from "../../shared/dom.js";
import { createSvgElement } from "../../shared/svg.js";
import { renderStrokeSamples } from "../arcs/svg.js";
import { describeCaveats } from "../caveats.js";
import { getZoomChange } from "../state.js";
import { formatTickLabels, getScaleStyle, isEmpty } from "../view-model.js";
import { getViewDescriptor } from "../views/registry.js";

/** @import { ComponentFactory } from "../explorer.js" */

/**
 * Create the legend, which is updated after each draw.
 * @type {ComponentFactory}
 */
export function createLegend(explorer) {
  const text = createElement("p", { className: "legend-text" });
  const gradient = createElement("span", { className: "gradient" });
  const ticks = createElement("span", { className: "ticks" });
  const scale = createElement("span", { className: "scale" }, gradient, ticks);
  /** @param {number} factor */
  const zoomBy = (factor) => explorer.update(getZoomChange(explorer.state, factor));
  const zoomButtons = createElement(
    "span",
    { className: "zoom segmented small", role: "group", ariaLabel: "Zoom" },
    createButton({ ariaLabel: "Zoom out", onclick: () => zoomBy(0.5) }, "−"),
    createButton({ ariaLabel: "Zoom in", onclick: () => zoomBy(2) }, "+"),
  );
  const legend = createDiv("legend", text, scale, zoomButtons);

  explorer.onViewModel((viewModel) => (legend.hidden = !viewModel));
  explorer.onDraw((viewModel, view) => {
    const { state, matrix } = viewModel;
    const sentences = [
      view.legend ?? getViewDescriptor(state).legend,
      ...describeCaveats(explorer.entry, viewModel),
    ];
    text.textContent = isEmpty(viewModel) ? "Every token here is hidden." : sentences.join(" ");
    const scaleStyle = getScaleStyle(state);
    scale.hidden = scaleStyle === "none";
    gradient.classList.toggle("grey", state.grey);
    gradient.classList.toggle("strokes", scaleStyle === "strokes");
    gradient.replaceChildren();
    if (scaleStyle === "strokes")
      gradient.append(
        createSvgElement("svg", { viewBox: "0 0 120 8" }, renderStrokeSamples(matrix, THEME_PALETTE)),
      );
    ticks.replaceChildren(...formatTickLabels(matrix).map((label) => createElement("span", {}, label)));
    zoomButtons.hidden = !view.isDense && (state.zoom === 1 || !view.zoomTarget);
  });
  return legend;
}
