import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  formatLinkWeight,
  formatPercent,
  formatProbability,
} from "../../templates/scripts/shared/number-format.js";

const cases = JSON.parse(readFileSync(new URL("number-formats.json", import.meta.url)));
const formatters = { percent: formatPercent, probability: formatProbability, linkWeight: formatLinkWeight };

for (const [name, format] of Object.entries(formatters)) {
  test(`${name} is formatted as in Python`, () => {
    for (const [value, expected] of cases[name]) assert.equal(format(value), expected);
  });
}
