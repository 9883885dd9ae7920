import assert from "node:assert/strict";
import { test } from "node:test";
import { mapFragmentStates } from "../../templates/scripts/pages/fragment.js";
import { DEFAULT_STATE } from "../../templates/scripts/explorer/state.js";
import { parsePlaygroundUrl, formatPlaygroundUrl } from "../../templates/scripts/playground/url.js";

const textInput = { text: "50% & view=arcs #1 + 猫?", pair: "Yes." };
const state = { ...DEFAULT_STATE, layer: 2, view: "lines" };

test("a playground URL round-trips its input and state, in the query or the fragment", () => {
  for (const textLocation of ["query", "fragment"]) {
    const url = new URL(formatPlaygroundUrl(textInput, state, textLocation), "file:///try.html");
    assert.deepEqual(parsePlaygroundUrl(url), { input: textInput, state });
    assert.equal(url.search === "", textLocation === "fragment");
  }
});

test("a URL ends in a letter or a digit, and retains the last character of the text", () => {
  for (const lastCharacter of ` .,:;!?*_-~+'")]>。`) {
    const text = `A cat${lastCharacter}`;
    for (const input of [
      { text, pair: "" },
      { text: "A dog.", pair: text },
    ]) {
      const url = new URL(formatPlaygroundUrl(input, state, "fragment"), "file:///try.html");
      assert.match(url.href, /[a-z\d]$/i);
      assert.deepEqual(parsePlaygroundUrl(url).input, input);
    }
  }
});

test("a URL with an unencoded final period still parses", () => {
  assert.equal(parsePlaygroundUrl(new URL("file:///try.html#L1H1&text=Rain+fell.")).input.text, "Rain fell.");
});

test("mapFragmentStates transforms the state of every component, and retains the other keys", () => {
  const shiftToken = (state) => ({ ...state, token: state.token + 1 });
  assert.equal(
    mapFragmentStates("#L2H1&token=3&tokenB=5&versus=1&explorer.head=L1H1&explorer.token=1", shiftToken),
    "#L2H1&token=4&tokenB=5&versus=1&explorer.head=L1H1&explorer.token=2",
  );
  assert.equal(mapFragmentStates("#notes", shiftToken), "#notes");
});
