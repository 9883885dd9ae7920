// Renders a live model's predictions and tokens, with the markup of templates/pages/preview/opening.html.
import { createDiv, createElement } from "../shared/dom.js";
import { formatProbability } from "../shared/number-format.js";
import { appendPrediction, fillMask, getSpanKind } from "./text/completion.js";
import { isWhitespaceLabel } from "./text/whitespace.js";
import { isPunctuation } from "./text/word-boundaries.js";

/** @import { Prediction, LiveModel, TokenizedText, ModelOutput } from "./model.js" */

/**
 * @typedef {object} TaskMessages The task's page text, from generator/site/pages/playground.py.
 * @property {string} heading
 * @property {string} remark shown under a single list of predictions
 * @property {string} detailsLabel names the predictions in the summary of the collapsed details
 * @property {string} missingOutput shown if there is no output position
 * @property {string} multipleMasks shown if there is more than one mask
 * @property {string} missingEnding shown if a mask ends its segment and the top prediction is punctuation
 * @property {number} maxDisplayedLabelCount how many of a classifier's labels are listed outside the details
 */

const CONTEXT_CHARACTERS = 48;

/** @param {string} text */
const renderAside = (text) => (text ? [createElement("p", { className: "aside" }, text)] : []);

/** @param {string} text */
const reverseText = (text) => [...text].reverse().join("");

/**
 * Truncate `text` to `CONTEXT_CHARACTERS`, at a space if there is one, and append an ellipsis if it was
 * longer.
 * @param {string} text
 */
function truncateAtWord(text) {
  const prefix = [...text].slice(0, CONTEXT_CHARACTERS).join("");
  return prefix === text ? text : `${prefix.slice(0, Math.max(0, prefix.lastIndexOf(" "))) || prefix}…`;
}

/**
 * @param {LiveModel} model
 * @param {Prediction} prediction
 */
function renderValue({ outputsScores }, { value }) {
  const magnitude = Math.abs(value).toFixed(2);
  return createElement(
    "span",
    { className: "number" },
    !outputsScores ? formatProbability(value) : value < 0 && Number(magnitude) ? `−${magnitude}` : magnitude,
  );
}

/**
 * Return an array with the bar for a probability. It is empty for a regression score.
 * @param {LiveModel} model
 * @param {Prediction} prediction
 */
function renderBar({ outputsScores }, { value }) {
  if (outputsScores) return [];
  const bar = createElement("span", { className: "bar" });
  bar.style.setProperty("--bar-percent", `${(100 * value).toFixed(1)}%`);
  return [bar];
}

/** @param {TokenizedText} tokenizedText */
function renderTokens({ texts, tokens, spans }) {
  const isPair = texts.length > 1;
  const boxes = spans.map(({ kind, start, end }) =>
    createElement(
      "span",
      { className: `token-span ${kind}` },
      ...tokens
        .slice(start, end)
        .map(({ id, label, segment }) =>
          createElement(
            "span",
            { className: `segment-${segment}` },
            createElement("bdi", {}, label),
            createElement("small", {}, isPair ? `${id} ${"AB"[segment]}` : `${id}`),
          ),
        ),
    ),
  );
  let caption = `Under each token is its id in the vocabulary${isPair ? ", and its segment, A or B." : "."}`;
  if (spans.length < tokens.length) {
    const hasIndentation = spans.some(({ text, start, end }) => end - start > 1 && isWhitespaceLabel(text));
    caption += ` Tokens that share a box are pieces of one word${hasIndentation ? ", or of one run of whitespace." : "."}`;
  }
  return createElement("div", {}, createDiv("tokens", ...boxes), ...renderAside(caption));
}

/**
 * Render the top predictions, the warnings, and the collapsed details with tokens and completed texts.
 * @param {LiveModel} model
 * @param {TaskMessages} messages
 * @param {ModelOutput} output
 */
export function renderPredictions(model, messages, { tokenizedText, predictionLists, warnings }) {
  const [hasLabels, hasMultipleMasks] = [model.labels.length > 0, predictionLists.length > 1];
  /** @param {number} outputIndex */
  const getHeading = (outputIndex) => (hasMultipleMasks ? `Mask ${outputIndex + 1}` : messages.heading);

  const predictionSections = predictionLists.map((predictions, outputIndex) => {
    const items = predictions
      .slice(0, hasLabels ? messages.maxDisplayedLabelCount : undefined)
      .map((prediction) =>
        createElement(
          "li",
          {},
          createElement("bdi", {}, prediction.word),
          " ",
          renderValue(model, prediction),
          ...renderBar(model, prediction),
        ),
      );
    const endsSegment =
      model.fillsMasks &&
      getSpanKind(tokenizedText, tokenizedText.outputPositions[outputIndex] + 1) === "sep";
    return createDiv(
      "answer",
      createElement("h2", { className: "label" }, getHeading(outputIndex)),
      createElement("ol", { className: "predictions" }, ...items),
      ...renderAside(
        endsSegment && [...predictions[0].word].every(isPunctuation) ? messages.missingEnding : "",
      ),
    );
  });

  const completionNodes = predictionLists.flatMap((predictions, outputIndex) => {
    const items = predictions.map((prediction) => {
      const [before, word, after] = hasLabels
        ? ["", prediction.word, ""]
        : model.isCausal
          ? appendPrediction(tokenizedText, prediction)
          : fillMask(tokenizedText, outputIndex, prediction);
      const text = createElement(
        "bdi",
        {},
        reverseText(truncateAtWord(reverseText(before))),
        createElement("strong", {}, word),
        truncateAtWord(after),
      );
      return createElement(
        "li",
        {},
        text,
        " ",
        ...renderBar(model, prediction),
        renderValue(model, prediction),
      );
    });
    return [
      ...(hasMultipleMasks ? [createElement("h3", {}, getHeading(outputIndex))] : []),
      createElement("ol", { className: "completions" }, ...items),
    ];
  });

  const detailsLabel = getDetailsLabel(model, messages, predictionLists);
  return [
    createDiv("answers", ...predictionSections),
    ...warnings.flatMap((warning) => renderAside(warning)),
    ...renderAside(
      !predictionLists.length
        ? messages.missingOutput
        : hasMultipleMasks
          ? messages.multipleMasks
          : messages.remark,
    ),
    createElement(
      "details",
      { className: "disclosure" },
      createElement(
        "summary",
        {},
        `${tokenizedText.tokens.length} tokens${detailsLabel && `, and ${detailsLabel}`}`,
      ),
      createDiv(
        "two-columns",
        renderTokens(tokenizedText),
        createElement("div", {}, ...(detailsLabel ? completionNodes : [])),
      ),
    ),
  ];
}

/**
 * Return the phrase, such as "more labels", by which the `summary` of the collapsed `details` element refers
 * to the predictions inside it, or "" if it lists none.
 * @param {LiveModel} model
 * @param {TaskMessages} messages
 * @param {Prediction[][]} predictionLists
 */
function getDetailsLabel({ labels }, { maxDisplayedLabelCount, detailsLabel }, predictionLists) {
  if (!predictionLists.length) return "";
  if (labels.length) return labels.length > maxDisplayedLabelCount ? "more labels" : "";
  return detailsLabel;
}
