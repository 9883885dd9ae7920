// Helpers that create, find and measure HTML elements.

const COPY_FEEDBACK_MS = 2000;

/**
 * Create an element with `properties` and `children`. A string child becomes a text node, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  if (children.length) element.append(...children);
  return element;
}

/**
 * Create a `div` with `className`.
 * @param {string} className
 * @param {...(Node | string)} children
 */
export const createDiv = (className, ...children) => createElement("div", { className }, ...children);

/**
 * Create a button that does not submit its form.
 * @param {Partial<HTMLButtonElement>} properties
 * @param {...(Node | string)} children
 */
export const createButton = (properties, ...children) =>
  createElement("button", { type: "button", ...properties }, ...children);

/**
 * Parse `html` into a document fragment, without sanitizing it.
 * @param {string} html must come from the site's own templates, which escape the user's text
 */
// eslint-disable-next-line no-restricted-properties
export const parseTrustedHtml = (html) => document.createRange().createContextualFragment(html);

/**
 * Return the first element that matches `selector`. Throw if there is none, or it is not an `elementClass`.
 * @template {Element} ElementType
 * @param {string} selector
 * @param {new () => ElementType} elementClass
 * @param {ParentNode} root
 */
export function requireElement(selector, elementClass, root = document) {
  const element = root.querySelector(selector);
  if (!(element instanceof elementClass)) throw new Error(`No ${elementClass.name} matches "${selector}".`);
  return element;
}

/**
 * Return the 2D context of `canvas`. Throw if the browser provides none.
 * @param {HTMLCanvasElement} canvas
 */
export function getCanvasContext(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("This browser provides no 2D canvas context.");
  return context;
}

/** @type {CanvasRenderingContext2D | undefined} */
let measurementContext;

/**
 * Return the width of the widest of `texts`, in pixels.
 * @param {string[]} texts
 * @param {string} font a CSS font shorthand
 */
export function measureMaxTextWidth(texts, font) {
  const context = (measurementContext ??= getCanvasContext(createElement("canvas")));
  context.font = font;
  return Math.max(0, ...[...new Set(texts)].map((text) => context.measureText(text).width));
}

/**
 * Make `button` copy the text of `field`, and return `button`. If clipboard access is denied, the text stays
 * selected.
 * @param {HTMLButtonElement} button
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 */
export function bindCopyButton(button, field) {
  const originalLabel = button.textContent;
  button.onclick = async () => {
    field.select();
    try {
      await navigator.clipboard.writeText(field.value);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected: now copy it";
    }
    setTimeout(() => (button.textContent = originalLabel), COPY_FEEDBACK_MS);
  };
  return button;
}
