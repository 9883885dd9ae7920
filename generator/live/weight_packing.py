"""Conversion of an ONNX model to `PackedModel`: a small graph and a weights file.

The output is deterministic.
"""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WEIGHTS_LOCATION = "weights"  # the external-data location by which the graph refers to the weights file
MIN_EXTERNAL_ELEMENT_COUNT = 4096  # a tensor with fewer elements stays in the graph, in its original dtype


class PackedModel(NamedTuple):
    """A serialized ONNX graph, and the content of the weights file that it refers to."""

    graph: bytes
    weights: bytearray


def pack_weights(onnx_model: onnx.ModelProto, storage_dtype: type[np.floating]) -> PackedModel:
    """Move the large float32 tensors of `onnx_model` to a weights file, converted to `storage_dtype`.

    The graph casts them back to float32, so the model computes in float32 with any `storage_dtype`.
    """
    source_graph, weights = onnx_model.graph, bytearray()
    tensors, cast_nodes = [], []
    # The name of the first tensor with each (shape, SHA-256 of the values).
    names_by_content: dict[tuple[tuple[int, ...], bytes], str] = {}
    # Maps a duplicate tensor's name to that of the first copy, so that tied embeddings are stored only once.
    canonical_names: dict[str, str] = {}
    for tensor in source_graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.size < MIN_EXTERNAL_ELEMENT_COUNT:
            tensors.append(numpy_helper.from_array(values, tensor.name))
            continue
        canonical_name = names_by_content.setdefault(
            (values.shape, hashlib.sha256(values.data).digest()), tensor.name
        )
        if canonical_name != tensor.name:
            canonical_names[tensor.name] = canonical_name
            continue
        # A value may overflow float16. `verify_live_model` detects any effect of that on the outputs.
        with np.errstate(over="ignore"):
            stored = values.astype(storage_dtype)
        tensors.append(_create_external_tensor(f"{tensor.name}.stored", stored, len(weights)))
        cast_nodes.append(helper.make_node("Cast", [tensors[-1].name], [tensor.name], to=TensorProto.FLOAT))
        weights += stored.tobytes()

    # The nodes are rebuilt without the exporter's metadata, which has stack traces with local file paths.
    nodes = [
        onnx.NodeProto(
            op_type=node.op_type,
            domain=node.domain,
            input=[canonical_names.get(name, name) for name in node.input],
            output=node.output,
            attribute=node.attribute,
        )
        for node in source_graph.node
    ]
    inputs, outputs = (
        [_erase_dimensions(value_info) for value_info in value_infos]
        for value_infos in (source_graph.input, source_graph.output)
    )
    graph = helper.make_graph([*cast_nodes, *nodes], "reader", inputs, outputs, tensors)
    model = helper.make_model(graph, opset_imports=onnx_model.opset_import, ir_version=onnx_model.ir_version)
    return PackedModel(model.SerializeToString(deterministic=True), weights)


def _create_external_tensor(name: str, values: np.ndarray[Any, Any], offset: int) -> TensorProto:
    """Return a tensor that refers to `values` at byte `offset` of the weights file."""
    external_data = {"location": WEIGHTS_LOCATION, "offset": offset, "length": values.nbytes}
    return TensorProto(
        name=name,
        dims=values.shape,
        data_type=helper.np_dtype_to_tensor_dtype(values.dtype),
        data_location=TensorProto.EXTERNAL,
        external_data=[
            onnx.StringStringEntryProto(key=key, value=str(value)) for key, value in external_data.items()
        ],
    )


def _erase_dimensions(value_info: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    """Return `value_info` with only its type and rank. The exporter's dimension names carry no meaning."""
    tensor_type = value_info.type.tensor_type
    return helper.make_tensor_value_info(
        value_info.name, tensor_type.elem_type, [None] * len(tensor_type.shape.dim)
    )
