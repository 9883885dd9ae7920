// `ModelRunner` tokenizes a text and runs the ONNX model. It uses no DOM, so that a build can also run it in
// Node.js to verify the model.
import { range } from "../shared/utils.js";
import { getTokenizationWarnings, tokenizeTexts } from "./text/tokenizer.js";
import { normalizeSegments } from "./text/normalization.js";
import { Vocabulary } from "./text/vocabulary.js";
import { splitIntoPieces } from "./text/word-boundaries.js";
import { renderThumbnails } from "./thumbnails.js";

/** @import { TextInput } from "../playground/url.js" */
/** @import { OnnxRuntime, InferenceSession, TokenizerClass } from "./libraries.js" */
/** @import { Prediction, LiveModel, ModelPartName, ModelOutput } from "./model.js" */

const MAX_LABEL_COUNT = 100;

/**
 * Return the indices of the `count` largest `values`, largest first. This is faster than a full sort.
 * @param {Float32Array} values
 * @param {number} count
 */
function findTopIndices(values, count) {
  /** @type {number[]} */
  const topIndices = [];
  values.forEach((value, id) => {
    if (topIndices.length === count && value <= values[topIndices[count - 1]]) return;
    topIndices.splice(topIndices.findLastIndex((topId) => values[topId] >= value) + 1, 0, id);
    topIndices.length = Math.min(topIndices.length, count);
  });
  return topIndices;
}

/** A loaded model, with its tokenizer and its inference session. */
export class ModelRunner {
  #model;
  #vocabulary;
  #runtime;
  #session;

  /**
   * Load the runtime and the tokenizer, and return a runner for the downloaded `parts`.
   * @param {LiveModel} model
   * @param {Record<ModelPartName, Uint8Array>} parts
   * @param {(name: string) => Promise<unknown>} importScript imports one of the model's scripts
   */
  static async create(model, parts, importScript) {
    const runtime = /** @type {OnnxRuntime} */ (await importScript(model.scripts.runtime));
    const { Tokenizer } = /** @type {{ Tokenizer: TokenizerClass }} */ (
      await importScript(model.scripts.tokenizers)
    );
    const vocabulary = new Vocabulary(
      Tokenizer,
      JSON.parse(new TextDecoder().decode(parts.vocabulary)),
      model,
    );
    runtime.env.logLevel = "fatal";
    // WebAssembly threads need cross-origin isolation headers, which GitHub Pages does not send.
    runtime.env.wasm.numThreads = 1;
    runtime.env.wasm.wasmBinary = parts.engine;
    const externalData = [{ path: "weights", data: parts.weights }];
    const session = await runtime.InferenceSession.create(parts.graph, { externalData, logSeverityLevel: 4 });
    return new ModelRunner(model, vocabulary, runtime, session);
  }

  /**
   * @param {LiveModel} model
   * @param {Vocabulary} vocabulary
   * @param {OnnxRuntime} runtime
   * @param {InferenceSession} session
   */
  constructor(model, vocabulary, runtime, session) {
    this.#model = model;
    this.#vocabulary = vocabulary;
    this.#runtime = runtime;
    this.#session = session;
  }

  /**
   * Tokenize `input` and run the model. Rejects with an `InvalidTextError` if the model cannot take it.
   * @param {TextInput} input
   * @param {number} topK
   * @returns {Promise<ModelOutput>}
   */
  async runModel(input, topK) {
    const model = this.#model;
    const tokenizedText = tokenizeTexts(this.#vocabulary, model, normalizeSegments(input));
    const { tokens, outputPositions } = tokenizedText;
    const {
      attention,
      norms,
      vectors,
      probabilities: outputValues,
    } = await this.#session.run({
      ids: this.#createTensor(tokens.map((token) => token.id)),
      segments: this.#createTensor(tokens.map((token) => token.typeId)),
      output_positions: this.#createTensor(outputPositions.length ? outputPositions : [0]),
    });
    const [layers, heads] = attention.dims;
    return {
      tokenizedText,
      warnings: getTokenizationWarnings(this.#vocabulary, model, tokenizedText.texts),
      segments: tokenizedText.texts.map((text) => splitIntoPieces(text, model.fillsMasks)),
      predictionLists: outputPositions.map((_, row) =>
        this.#getTopPredictions(
          outputValues.data.subarray(row * outputValues.dims[1], (row + 1) * outputValues.dims[1]),
          topK,
        ),
      ),
      attention: attention.data,
      norms: norms.data,
      vectors:
        model.scoreScale !== null && tokens.length <= model.maxQueryKeyTokenCount ? vectors.data : null,
      thumbnails: renderThumbnails(
        attention.data,
        { layers, heads, isCausal: model.isCausal },
        tokenizedText,
      ),
    };
  }

  /** @param {number[]} numbers */
  #createTensor(numbers) {
    return new this.#runtime.Tensor("int64", BigInt64Array.from(numbers, BigInt), [numbers.length]);
  }

  /**
   * Return the predictions for one output position, as generator/text/predictions.py does.
   * @param {Float32Array} values
   * @param {number} topK
   * @returns {Prediction[]}
   */
  #getTopPredictions(values, topK) {
    const [{ labels, outputsScores, continuesText }, vocabulary] = [this.#model, this.#vocabulary];
    if (labels.length) {
      const ids = outputsScores
        ? range(Math.min(values.length, MAX_LABEL_COUNT))
        : findTopIndices(values, MAX_LABEL_COUNT);
      return ids.map((id) => ({ id, word: labels[id], value: values[id], wordSuffix: null }));
    }
    return findTopIndices(values, topK).map((id) => {
      const word = vocabulary.getLabel(id);
      const appendedText = vocabulary.getAppendedText(id);
      const causalSuffix = appendedText.startsWith(" ") && appendedText.trim() ? null : word;
      return {
        id,
        word,
        value: values[id],
        wordSuffix: continuesText ? causalSuffix : vocabulary.getWordSuffix(id),
      };
    });
  }
}
