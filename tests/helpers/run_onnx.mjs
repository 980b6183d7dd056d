// Runs models on inputs for onnx_runtimes.py: node run_onnx.mjs PACKAGE
// Each line of standard input names a job file. The reply is one line of JSON.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const runtime = await import(process.argv[2]);
runtime.env.logLevel = "error";
runtime.env.wasm.numThreads = 1;

function decodeTensor({ shape, data }) {
  return new runtime.Tensor("float32", new Float32Array(Uint8Array.fromBase64(data).buffer), shape);
}

function encodeTensor({ type, dims, data }) {
  return { dtype: type, shape: dims, data: new Uint8Array(data.buffer, data.byteOffset, data.byteLength).toBase64() };
}

function mapValues(object, convert) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, convert(value)]));
}

async function runJob({ model_path, inputs }) {
  const options = { intraOpNumThreads: 1, interOpNumThreads: 1, logSeverityLevel: 3 };
  const session = await runtime.InferenceSession.create(readFileSync(model_path), options);
  try {
    const results = [];
    for (const input of inputs) {
      const feeds = mapValues(input, decodeTensor);
      const startMs = performance.now();
      const outputs = await session.run(feeds);
      results.push({ duration_s: (performance.now() - startMs) / 1000, outputs: mapValues(outputs, encodeTensor) });
    }
    return { results };
  } finally {
    await session.release();
  }
}

for await (const jobPath of createInterface({ input: process.stdin })) {
  const reply = await runJob(JSON.parse(readFileSync(jobPath, "utf8"))).catch((error) => ({ error: String(error) }));
  console.log(JSON.stringify(reply));
}
