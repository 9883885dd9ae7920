// The entry point of the Compare page. Other pages load this script on demand, to show a comparison.
import { createEmbeddedComparison } from "./comparison/embedded-comparison.js";
import { startComparePage } from "./pages/compare.js";
import { setScriptResult } from "./sources/data-scripts.js";

if (document.currentScript?.dataset.page === "compare") startComparePage();
else setScriptResult("comparison", createEmbeddedComparison);
