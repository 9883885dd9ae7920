"""The live model: an export that runs in the reader's browser. Only a build with `live` imports this.

`model_cache` stores the live model in the gallery's cache. On a cache miss, `build` fetches the runtime with
`npm`, exports the model to ONNX, converts its weights to float16 with `weight_packing`, and checks the result
against the PyTorch model with `verification`.
"""
