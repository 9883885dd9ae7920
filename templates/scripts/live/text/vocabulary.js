// `Vocabulary` wraps @huggingface/tokenizers, configured to match the Python `tokenizers` library.
import { truncateText } from "../../shared/utils.js";
import { showWhitespace, SPACE_SYMBOL } from "./whitespace.js";
import { isMarker } from "./word-boundaries.js";

/** @import { TokenizerJson, TokenizerClass } from "../libraries.js" */
/** @import { LiveModel } from "../model.js" */
/** @import { CharacterSpan } from "./word-boundaries.js" */

const RARE_HAN = "[\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]";

/**
 * Return `normalizer` with extra steps that make a BertNormalizer behave as it does in Python.
 * The JavaScript library lowercases a word-final Σ to ς, and does not split off the rarer Chinese characters.
 * @param {TokenizerJson["normalizer"]} normalizer
 */
function patchNormalizer(normalizer) {
  if (normalizer?.type !== "BertNormalizer") return normalizer;
  const steps = [];
  if (normalizer.lowercase) steps.push({ type: "Replace", pattern: { String: "Σ" }, content: "σ" });
  if (normalizer.handle_chinese_chars)
    steps.push({ type: "Replace", pattern: { Regex: RARE_HAN }, content: " $& " });
  return { type: "Sequence", normalizers: [...steps, normalizer] };
}

/** A model's tokenizer, with the display labels and character offsets that the library lacks. */
export class Vocabulary {
  #model;
  #tokenizer;
  #subwordPrefix;
  #spaceMarker;
  #placeholderWordIds;
  #addedIds;
  /** The ids of added tokens such as `[E1]`, each of which is a word of its own. */
  markerIds;
  /** The ids of the special tokens that an input text must not produce. */
  reservedIds = new Set();
  unknownId;

  /**
   * @param {TokenizerClass} Tokenizer
   * @param {TokenizerJson} tokenizerJson
   * @param {LiveModel} model
   */
  constructor(Tokenizer, tokenizerJson, model) {
    // The tokens marked `special`, such as "[SEP]", must be tokenized as plain text if the user types them,
    // so they are omitted from the tokenizer's added tokens.
    const added_tokens = tokenizerJson.added_tokens.filter(({ special }) => !special);
    this.#model = model;
    this.#addedIds = new Set(added_tokens.map(({ id }) => id));
    this.markerIds = new Set(added_tokens.filter(({ content }) => isMarker(content)).map(({ id }) => id));
    this.#tokenizer = new Tokenizer(
      { ...tokenizerJson, added_tokens, normalizer: patchNormalizer(tokenizerJson.normalizer) },
      {},
    );
    for (const { id, content } of tokenizerJson.added_tokens.filter(({ special }) => special)) {
      this.#tokenizer.model.tokens_to_ids.set(content, id);
      this.#tokenizer.model.vocab[id] = content;
      if (content !== model.unknown) this.reservedIds.add(id);
    }
    this.unknownId = this.#tokenizer.token_to_id(model.unknown ?? "");
    this.#subwordPrefix = tokenizerJson.model.continuing_subword_prefix ?? "";
    // Detect the character with which the tokenizer represents a space, such as Ġ or ▁.
    this.#spaceMarker = this.#preTokenize("a a").join("").replaceAll("a", "").slice(0, 1);
    this.#placeholderWordIds = this.tokenize("a").map((token) => this.getId(token));
  }

  /**
   * Return the token strings of `text`, without special tokens.
   * @param {string} text
   */
  tokenize(text) {
    return this.#tokenizer.tokenize(text);
  }

  /**
   * Return the id of `token`. If it has none, return the unknown token's id, or else -1.
   * @param {string} token
   */
  getId(token) {
    return this.#tokenizer.token_to_id(token) ?? this.unknownId ?? -1;
  }

  /**
   * Return the layout of the model's input. Each `slot` is a special token, or the index of the segment whose
   * tokens go there.
   * @param {number} segmentCount
   */
  getInputTemplate(segmentCount) {
    const [first, second] = [["\0"], segmentCount > 1 ? ["\0\0"] : null];
    const { tokens, token_type_ids } = this.#tokenizer.post_processor?.(first, second, true) ?? {
      tokens: [...first, ...(second ?? [])],
    };
    return tokens.map((token, index) => ({
      slot: token.startsWith("\0") ? token.length - 1 : token,
      typeId: token_type_ids?.[index] ?? 0,
    }));
  }

  /**
   * Return the display label of the token `id`: its decoded text, with significant whitespace made visible.
   * @param {number} id
   */
  getLabel(id) {
    if (this.#tokenizer.id_to_token(id) === undefined) return `[id ${id}]`;
    const decoded = this.#decode([id]);
    // A SentencePiece decoder drops a text's first space, which would shorten a whitespace-only token. So
    // such a token is decoded after a placeholder word, by `getAppendedText`.
    const text = decoded.trim() ? decoded : this.getAppendedText(id);
    const content = /[^ \t\n]/.test(text) ? text.replace(/^ +| +$/g, "") : text;
    return this.escapeUnprintable(showWhitespace(content)) || SPACE_SYMBOL;
  }

  /**
   * Return whether `id` is the unknown token and replaces text that the vocabulary lacks. It is false if the
   * user typed the unknown token's own name, such as "[UNK]".
   * @param {number} id
   * @param {string} source the input text that the token covers
   */
  replacesText(id, source) {
    return id === this.unknownId && source.trim() !== this.#model.unknown;
  }

  /**
   * Return `text` with each unprintable character as U+XXXX, truncated to the maximum label length.
   * @param {string} text
   */
  escapeUnprintable(text) {
    /** @param {string} character */
    const formatCodePoint = (character) =>
      `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
    return truncateText(text.replace(/(?! )[\p{C}\p{Z}]/gu, formatCodePoint), this.#model.maxLabelLength);
  }

  /**
   * Return the text that the token `id` appends to a preceding word, including any leading space.
   * @param {number} id
   */
  getAppendedText(id) {
    return this.#decode([...this.#placeholderWordIds, id]).slice(
      this.#decode(this.#placeholderWordIds).length,
    );
  }

  /**
   * Return the letters that the token `id` appends to the preceding word, or null if it starts a word.
   * @param {number} id
   */
  getWordSuffix(id) {
    const appendedText = this.getAppendedText(id);
    return /^[\p{L}\p{N}]/u.test(appendedText) ? appendedText : null;
  }

  /**
   * Return the character range of each token in `text`, excluding any leading space.
   * The library provides no offsets, so this counts how many characters each input character becomes after
   * normalization and pre-tokenization: none, one, or one for each byte.
   * @param {string} text
   * @param {string[]} tokens
   * @returns {CharacterSpan[]}
   */
  computeCharacterSpans(text, tokens) {
    /** @type {CharacterSpan[]} The source character of each offset in the pre-tokenized text. */
    const origins = [];
    let [offset, previous] = [0, ""];
    for (const character of text) {
      // Include the previous character, since normalization may compose two characters into one.
      const addedLength =
        this.#countCharacters(this.#preTokenize(previous + character)) -
        this.#countCharacters(this.#preTokenize(previous));
      for (let count = 0; count < addedLength; count++) origins.push([offset, offset + character.length]);
      [offset, previous] = [offset + character.length, character];
    }
    let totalLength = 0;
    const wordEnds = this.#preTokenize(text).map((word) => (totalLength += this.#countCharacters([word])));

    let [cursor, end] = [0, 0];
    return tokens.map((token) => {
      // Some vocabularies spell a missing character as byte tokens, such as <0xE4><0xB8><0xAD>. A UTF-8
      // continuation byte gets the range of the character that it continues.
      if (/^<0x[89AB][0-9A-F]>$/.test(token) && origins[cursor - 1]) return origins[cursor - 1];
      const tokenStart = cursor;
      if (token === this.#model.unknown && !text.startsWith(token, origins[tokenStart]?.[0]))
        cursor = wordEnds.find((wordEnd) => wordEnd > tokenStart) ?? tokenStart;
      else if (this.#addedIds.has(this.getId(token)))
        cursor += this.#countCharacters(this.#preTokenize(token));
      else if (/^<0x[0-9A-F]{2}>$/.test(token)) cursor += 1;
      else
        cursor +=
          this.#countCharacters([token]) -
          (token.startsWith(this.#subwordPrefix) ? this.#subwordPrefix.length : 0);
      if (cursor === tokenStart || !origins[tokenStart]) return text[end] === " " ? [end, ++end] : [end, end];
      end = (origins[cursor - 1] ?? origins[origins.length - 1])[1];
      return [origins[tokenStart][0], end];
    });
  }

  /** @param {number[]} ids */
  #decode(ids) {
    return this.#tokenizer.decode(ids, { clean_up_tokenization_spaces: false });
  }

  /**
   * Return the words of `text` after normalization and pre-tokenization.
   * @param {string} text
   */
  #preTokenize(text) {
    const normalizedText = this.#tokenizer.normalizer?.(text) ?? text;
    return this.#tokenizer.pre_tokenizer?.(normalizedText, { section_index: 0 }) ?? [normalizedText];
  }

  /**
   * Return the number of characters in `words`, excluding the tokenizer's space marker.
   * @param {string[]} words
   */
  #countCharacters(words) {
    return [...words.join("")].filter((character) => character !== this.#spaceMarker).length;
  }
}
