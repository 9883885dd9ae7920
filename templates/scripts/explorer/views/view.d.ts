// The types that define a view. A `ViewDescriptor` declares a kind of view, and a `View` is one instance of
// it.
import type { DataSource, Entry } from "../../sources/source.js";
import type { Explorer } from "../explorer.js";
import type { Focus } from "../selection.js";
import type { ViewModel } from "../view-model.js";

/** A size in CSS pixels. */
export interface Size {
  width: number;
  height: number;
}

/** The keys of `ExplorerState` that apply to only some views. */
export type ViewOption =
  "words" | "nospecial" | "nopunct" | "contrast" | "norm" | "mean" | "grey" | "block" | "side";

/** Everything that the rest of the code knows about a view. registry.js lists the descriptors. */
export interface ViewDescriptor {
  /** The value of `view` in the URL. */
  name: string;
  /** The text of the view's toolbar button. */
  label: string;
  /** The options that this view supports. Any other option is ignored, and its control is disabled. */
  options: ViewOption[];
  /** Return whether the toolbar has a button for this view. By default it does. */
  isOffered?(entry: Entry): boolean;

  /** Whether the view draws every head of the layer. With `contrast`, each head has its own color scale. */
  showsWholeLayer?: boolean;
  /** Whether the view shows one query token. If so, a default token is used when the state selects none. */
  showsSingleQuery?: boolean;
  /** Whether the view needs the head's query and key vectors. */
  needsVectors?: boolean;

  /** Create the view's DOM for the axes and zoom of `viewModel`. The result can then draw any head. */
  create(explorer: Explorer, viewModel: ViewModel, availableSize: Size): View;
  /**
   * Whether the view draws the sentence and the focused token's weights, in which case the row of token
   * buttons above it is visually hidden.
   */
  drawsSentence?: boolean;
  /** Whether the view hatches the cells that a causal mask excludes. */
  drawsCausalMask?: boolean;
  /** Set this to offer the view in comparisons. Three "narrow" views fit side by side. */
  comparisonWidth?: "narrow" | "wide";

  /** One or two sentences that explain how to read the view. */
  legend: string;
  /**
   * How the legend and an exported figure show the scale: as a gradient, as sample strokes, or not at all.
   */
  scaleStyle: "gradient" | "strokes" | "none";
  /** Return sentences about what this view omits, for the legend and for an exported figure. */
  describeCaveats?(entry: Entry, viewModel: ViewModel): string[];

  /** Render the view for SVG and PNG export. A view without this method can be exported only as CSV. */
  exportSvg?(source: DataSource, viewModel: ViewModel): ExportedView;
  /** Return the view's CSV export. A view without this method exports `viewModel.matrix`. */
  exportCsv?(source: DataSource, viewModel: ViewModel): string;
}

/** The DOM of a view, and the methods that update it. */
export interface View {
  element: Element;
  /** Legend text to show instead of the `legend` of the `ViewDescriptor`. */
  legend?: string;
  /** The element whose size is proportional to the zoom, if there is one. */
  zoomTarget?: Element;
  /** Whether the cells are small enough that the legend should show the zoom buttons. */
  isDense?: boolean;
  /** Draw the weights of `viewModel`. */
  draw(viewModel: ViewModel): void;
  /** Draw the hovered or selected token or cell. Called after each `draw`, and when `focus` changes. */
  highlight?(focus: Focus | null, viewModel: ViewModel): void;
}

/** A view as SVG. export/figure.js adds the title, the scale and the captions. */
export interface ExportedView extends Size {
  content: SVGElement;
  caption: string;
  /** The figure's title. The default names the layer and head. */
  title?: string;
}
