import assert from "node:assert/strict";
import { test } from "node:test";
import { deflateSync } from "node:zlib";
import { createChunkedSource } from "../../templates/scripts/sources/chunked-source.js";
import { decodeFloat16 } from "../../templates/scripts/sources/decoder.js";
import { createEntry } from "./helpers.js";

const packUint16 = (numbers) =>
  deflateSync(Uint8Array.from([...numbers, ...numbers.map((number) => number >> 8)])).toString("base64");

test("decodeFloat16 returns the IEEE 754 value of every finite non-negative float", () => {
  for (let bits = 0; bits < 0x7c00; bits++) {
    const [exponent, fraction] = [bits >> 10, (bits & 1023) / 1024];
    assert.equal(decodeFloat16(bits), exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
  }
  assert.equal(decodeFloat16(0x7bff), 65504);
});

const [QUARTER, HALF, ONE, TWO] = [0x3400, 0x3800, 0x3c00, 0x4000];
const CHUNKS = {
  "weights-1": {
    deflated: true,
    weights: packUint16([ONE, 0, 0, ONE, HALF, HALF, QUARTER, 0x3a00]),
    norms: packUint16([ONE, ONE, HALF, TWO]),
  },
  "vectors-1": { vectors: packUint16([1, 2, 3, 4, 5, -300, 7, 8]), scales: [1, 1, 0.5, 10] },
};
const HEAD = { layer: 1, head: 1 };
const REQUEST = { weights: [{ layer: 1, head: 0 }, HEAD], vectors: [] };

/** Create a data source with two tokens, which loads each layer's weights separately with `fetchChunk`. */
const createTestSource = (fetchChunk) =>
  createChunkedSource(createEntry([["ab", "word", ["a", "b"]]], { headsPerChunk: 2 }), "", fetchChunk);

test("a chunk is fetched once, on demand, and read at the head's offset", async () => {
  const fetchedNames = [];
  const source = createTestSource(async (name) => (fetchedNames.push(name), CHUNKS[name]));
  assert.equal(source.isLoaded(REQUEST), false);
  await Promise.all([source.load(REQUEST), source.load(REQUEST)]);
  assert.equal(source.isLoaded(REQUEST), true);
  const { getWeight, getValueNorm } = source.getWeights(HEAD);
  assert.deepEqual(
    [getWeight(0, 1), getWeight(1, 0), getWeight(1, 1), getValueNorm(1)],
    [0.5, 0.25, 0.75, 2],
  );

  await source.load({ ...REQUEST, vectors: [HEAD] });
  assert.deepEqual(
    [...source.getVectors(HEAD).getQuery(1), ...source.getVectors(HEAD).getKey(0)],
    [-150, 70],
  );
  assert.deepEqual(fetchedNames, ["weights-1", "vectors-1"]);
});

test("a chunk whose fetch failed is fetched again by the next load", async () => {
  let isOffline = true;
  const source = createTestSource(async (name) => (isOffline ? assert.fail("Offline") : CHUNKS[name]));
  await assert.rejects(source.load(REQUEST), /Offline/);
  isOffline = false;
  await source.load(REQUEST);
  assert.equal(source.isLoaded(REQUEST), true);
});

test("a released source discards the data of a pending load", async () => {
  const source = createTestSource(async (name) => CHUNKS[name]);
  const pendingLoad = source.load(REQUEST);
  source.release();
  await pendingLoad;
  assert.equal(source.isLoaded(REQUEST), false);
});
