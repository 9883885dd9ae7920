// Prints the browser's tokenization of the texts on standard input. test_tokenizer_parity.py runs it.
import process from "node:process";
import { json } from "node:stream/consumers";
import { tokenizeTexts } from "../../templates/scripts/live/text/tokenizer.js";
import { normalizeSegments } from "../../templates/scripts/live/text/normalization.js";
import { Vocabulary } from "../../templates/scripts/live/text/vocabulary.js";

/** @import { TokenizerJson } from "../../templates/scripts/live/libraries.js" */
/** @import { LiveModel } from "../../templates/scripts/live/model.js" */

const { Tokenizer } = await import(process.argv[2]);
const { description, model, texts } =
  /** @type {{ description: TokenizerJson, model: LiveModel, texts: string[] }} */ (
    await json(process.stdin)
  );
const vocabulary = new Vocabulary(Tokenizer, description, model);
const tokenizedTexts = texts.map((text) =>
  tokenizeTexts(vocabulary, model, normalizeSegments({ text, pair: "" })),
);
process.stdout.write(JSON.stringify(tokenizedTexts));
