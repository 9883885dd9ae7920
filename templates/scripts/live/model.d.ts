// The data and messages that the page and the worker exchange.
// generator/datatypes/live_model.py defines the Python side of `LiveModel`.
import type { Token, TokenSpan } from "../sources/source.js";
import type { TextInput } from "../playground/url.js";
import type { TextPiece } from "../playground/word-buttons.js";

export interface LiveFile {
  name: string;
  size: number;
  sha256: string;
}

export type ModelPartName = "engine" | "vocabulary" | "graph" | "weights";

export interface LiveModel {
  /**
   * `fillsMasks`, `continuesText` and `outputsScores` describe the `Task` in generator/datatypes/tasks.py.
   */
  fillsMasks: boolean;
  continuesText: boolean;
  outputsScores: boolean;
  isCausal: boolean;
  /** A classifier's labels, in the order of its outputs. Empty for other models. */
  labels: string[];
  /** The model's mask token, or empty if it has none. */
  mask: string;
  unknown: string | null;
  paddingId: number | null;
  maxTokenCount: number;
  maxCharacterCount: number;
  maxLabelLength: number;
  maxQueryKeyTokenCount: number;
  scoreScale: number | null;
  parameters: number;
  /** The approximate memory, in bytes, that a browser needs to start the model. */
  memory: number;
  scripts: { worker: string; runtime: string; tokenizers: string };
  /** The files to download for each part of the model. A part's bytes are its files, concatenated. */
  parts: Record<ModelPartName, LiveFile[]>;
}

export interface EncodedToken extends Token {
  id: number;
  typeId: number;
  continuesWord: boolean;
}

export interface TokenizedText {
  texts: string[];
  tokens: EncodedToken[];
  spans: TokenSpan[];
  /** The token positions at which the model makes a prediction. */
  outputPositions: number[];
}

export interface Prediction {
  id: number;
  word: string;
  /** The prediction's probability or, for a regression model, its score. */
  value: number;
  /** The text that the token appends to the preceding word, or null if it starts a word. */
  wordSuffix: string | null;
}

export interface ModelOutput {
  tokenizedText: TokenizedText;
  warnings: string[];
  segments: TextPiece[][];
  /** The top predictions for each output position. */
  predictionLists: Prediction[][];
  /** The attention weights, flattened from the shape [layer, head, query token, key token]. */
  attention: Float32Array;
  /** The norms of the value vectors, flattened from the shape [layer, head, token]. */
  norms: Float32Array;
  /**
   * The query and key vectors, flattened from the shape [layer, head, query or key, token, dimension]. Null
   * if the model provides none, or the input has more than `maxQueryKeyTokenCount` tokens.
   */
  vectors: Float32Array | null;
  /** A sprite sheet with one attention thumbnail per head, as RGBA. */
  thumbnails: { pixels: Uint8ClampedArray<ArrayBuffer>; width: number };
}

export type WorkerRequest =
  { kind: "start"; model: LiveModel } | { kind: "run"; input: TextInput; topK: number };

/** The reason why the worker stopped. */
export type FailureCause = "memory" | "download" | "browser" | "stopped" | "other";

export type WorkerMessage =
  | { kind: "progress"; bytes: number }
  | { kind: "starting" }
  | { kind: "ready"; isCached: boolean }
  | { kind: "result"; output: ModelOutput }
  | { kind: "invalid-text"; message: string }
  | { kind: "failed"; cause: FailureCause; message: string };
