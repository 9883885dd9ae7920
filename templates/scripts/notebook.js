// The entry point of a notebook frame. The bundle is inlined in the frame's HTML.
import { startNotebookFrame } from "./pages/notebook.js";

startNotebookFrame();
