// Formats an entry with one added note as YAML, which the user pastes over that entry in the gallery file.
// generator/site/messages/yaml_snippets.py writes the same format.

/** @import { Entry } from "../sources/source.js" */
/** @import { Link } from "./selection.js" */

/** @typedef {Record<string, string | string[]>} YamlMapping */

/**
 * An entry of the gallery file, as of the last build.
 * @typedef {object} EntrySnippet
 * @property {YamlMapping} fields every key of the entry except `notes`
 * @property {Record<string, YamlMapping[]>} notes the entry's existing notes, by head name
 * @property {number | null} indent the column of the entry's hyphen, or null if it is in a flow sequence
 * @property {string} instruction a sentence that tells the user where to paste the YAML
 */

/**
 * Return `value` as single-line YAML. That is JSON, with escapes for the characters that YAML rejects or
 * reads as line breaks.
 * @param {unknown} value
 */
const formatFlowValue = (value) =>
  JSON.stringify(value).replace(
    /[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/**
 * Return `links` in the gallery file's syntax, as one "source -> target, target" string per source word.
 * @param {Entry} entry
 * @param {Link[]} links
 */
export const formatLinkClaims = ({ spans }, links) =>
  [...new Set(links.map(([from]) => from))].map((from) => {
    const targets = links.filter((link) => link[0] === from).map(([, to]) => spans[to].name);
    return `${spans[from].name} -> ${targets.join(", ")}`;
  });

/**
 * Return the lines of a block mapping. The value of `links` becomes a block sequence.
 * @param {YamlMapping} mapping
 */
const formatMapping = (mapping) =>
  Object.entries(mapping).flatMap(([key, value]) =>
    key === "links"
      ? ["links:", ...[value].flat().map((link) => `  - ${formatFlowValue(link)}`)]
      : `${key}: ${formatFlowValue(value)}`,
  );

/**
 * Return `lines` as one item of a block sequence.
 * @param {string[]} lines
 */
const formatSequenceItem = (lines) => lines.map((line, index) => `${index ? "  " : "- "}${line}`);

/**
 * Return the entry's YAML with a new note on `headName`. Block-style YAML starts with a line break, so that
 * its indentation is correct wherever the editor's cursor is when the user pastes it.
 * @param {EntrySnippet} snippet
 * @param {string} headName
 * @param {string} remark
 * @param {string[]} links the result of `formatLinkClaims`
 */
export function formatNoteYaml({ fields, notes, indent }, headName, remark, links) {
  /** @type {YamlMapping} */
  const newNote = { note: remark.trim() || "What this head does here." };
  if (links.length) newNote.links = links;
  const notesByHead = { ...notes, [headName]: [...(notes[headName] ?? []), newNote] };
  if (indent === null) return formatFlowValue({ ...fields, notes: notesByHead });
  const lines = [...formatMapping(fields), "notes:"];
  for (const [name, headNotes] of Object.entries(notesByHead)) {
    const noteLines = headNotes.flatMap((note) => formatSequenceItem(formatMapping(note)));
    lines.push(`  ${name}:`, ...noteLines.map((line) => `    ${line}`));
  }
  const indentedLines = formatSequenceItem(lines).map((line) => `${" ".repeat(indent)}${line}\n`);
  return `\n${indentedLines.join("")}`;
}
