// Types for the used parts of onnxruntime-web and @huggingface/tokenizers, which are loaded at run time.

export interface Tensor {
  dims: number[];
  data: Float32Array;
}

export interface InferenceSession {
  run(inputs: Record<string, Tensor>): Promise<Record<string, Tensor>>;
}

export interface OnnxRuntime {
  env: { logLevel: string; wasm: { numThreads: number; wasmBinary?: Uint8Array } };
  Tensor: new (type: "int64", data: BigInt64Array, dims: number[]) => Tensor;
  InferenceSession: { create(graph: Uint8Array, options: object): Promise<InferenceSession> };
}

/** The contents of a tokenizer.json. */
export interface TokenizerJson {
  normalizer: {
    type: string;
    lowercase?: boolean;
    handle_chinese_chars?: boolean;
    normalizers?: object[];
  } | null;
  added_tokens: { id: number; content: string; special: boolean }[];
  model: { continuing_subword_prefix?: string | null };
}

export interface Tokenizer {
  normalizer: ((text: string) => string) | null;
  pre_tokenizer: ((text: string, options: object) => string[]) | null;
  post_processor:
    | ((
        first: string[],
        second: string[] | null,
        addsSpecial: boolean,
      ) => { tokens: string[]; token_type_ids?: number[] })
    | null;
  model: { tokens_to_ids: Map<string, number>; vocab: string[]; unk_token_id?: number };
  tokenize(text: string): string[];
  decode(ids: number[], options: object): string;
  token_to_id(token: string): number | undefined;
  id_to_token(id: number): string | undefined;
}

export type TokenizerClass = new (description: TokenizerJson, config: object) => Tokenizer;
