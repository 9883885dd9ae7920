// The entry point of a sentence page. The bundle is inlined in the page.
import { startSentencePage } from "./pages/sentence.js";

startSentencePage();
