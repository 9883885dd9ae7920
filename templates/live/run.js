// Runs a live model in Node.js, from the same files that a site serves, and prints its outputs as JSON.
// generator/live/verification.py calls it.
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const modelDirectory = process.argv[2];
const { model, texts } = await json(process.stdin);
const importScript = (name) => import(pathToFileURL(join(modelDirectory, name)));
const concatFiles = (files) =>
  Buffer.concat(files.map(({ name }) => readFileSync(join(modelDirectory, name))));
const encodeTypedArray = (_, value) =>
  ArrayBuffer.isView(value)
    ? Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64")
    : value;

try {
  const { ModelRunner } = await importScript(model.scripts.worker);
  const parts = Object.fromEntries(
    Object.entries(model.parts).map(([partName, files]) => [partName, concatFiles(files)]),
  );
  const runner = await ModelRunner.create(model, parts, importScript);
  const results = [];
  for (const [text, pair = ""] of texts)
    results.push(await runner.runModel({ text, pair }, 5).catch((error) => ({ error: error.message })));
  // Exit explicitly, or Node.js would first finish optimizing code that will not run again.
  process.stdout.write(JSON.stringify(results, encodeTypedArray), () => process.exit());
} catch (error) {
  console.error(error?.message ?? error);
  process.exitCode = 1;
}
