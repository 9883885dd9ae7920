// The list of the explorer's views. The URL parser, the controls, the legend and the exports all read it.
//
// To add a view, export a `ViewDescriptor` (see view.d.ts) from a new module in this directory and list it
// here.
// That module must not import state.js or view-model.js at run time, because they import this one.
import { ARCS_VIEW } from "./arcs.js";
import { GRID_VIEW } from "./grid.js";
import { LAYER_VIEW } from "./layer.js";
import { LINES_VIEW } from "./lines.js";
import { QUERY_KEY_VIEW } from "./query-key.js";

/** @import { ViewDescriptor, ViewOption } from "./view.js" */

/** @type {ViewDescriptor[]} In toolbar order. The first is the default. */
export const VIEWS = [GRID_VIEW, ARCS_VIEW, LINES_VIEW, LAYER_VIEW, QUERY_KEY_VIEW];

/**
 * Return the descriptor of the view that `state` names.
 * @param {{ view: string }} state
 */
export const getViewDescriptor = (state) => VIEWS.find(({ name }) => name === state.view) ?? VIEWS[0];

/**
 * Return whether `option` applies to the view that `state` names.
 * @param {{ view: string }} state
 * @param {ViewOption} option
 */
export const supportsOption = (state, option) => getViewDescriptor(state).options.includes(option);
