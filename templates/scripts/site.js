// The entry point of the index page, and of any page with a figure. The script's `data-page` names the page.
import { startPosSearch } from "./pages/pos-search.js";
import { defineFigures } from "./pages/figures.js";
import { startIndexPage } from "./pages/index-page.js";

if (document.currentScript?.dataset.page === "front") {
  startIndexPage();
  startPosSearch();
}
defineFigures();
