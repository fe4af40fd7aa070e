"""A pretrained network as an ONNX graph, written layer by layer and run by ONNX Runtime.

It is built from the maker's own weights, so it needs neither PyTorch nor a converted copy.
"""

import os
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newcomer.core.arrays import Floats
from newcomer.core.cpus import thread_count

# The first with `Attention`, and the version of the format that came with it.
_OPSET, _IR_VERSION = 23, 11
_FLOAT, _INT64 = 1, 7

Network = Callable[[Floats], Floats]


class Graph:
    """From one array of floats to another. A layer takes and gives the names of values.

    A layer's `name` is that of its weights, without the ending `.weight` or `.bias`.
    """

    INPUT = "input"

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.weights = weights
        self._nodes: list[bytes] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Any ONNX operator with one output. An array is a constant, and a list holds integers."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(_node(kind, names, output, attributes))
        return output

    def linear(self, x: str, name: str) -> str:
        weight, bias = self._parameters(name)
        return self.op("Add", self.op("MatMul", x, weight.T), bias)

    def layer_norm(self, x: str, name: str, epsilon: float) -> str:
        return self.op("LayerNormalization", x, *self._parameters(name), epsilon=epsilon)

    def self_attention(self, x: str, name: str, heads: int) -> str:
        """Of batch × tokens × width, with no mask, and before the output's linear layer."""
        projections = [self.linear(x, f"{name}.{part}") for part in ("query", "key", "value")]
        return self.op("Attention", *projections, q_num_heads=heads, kv_num_heads=heads)

    def compiled(self, output: str) -> Network:
        """Threads may share it."""
        # Or else, once imported, it reports to its maker over the network.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        # Weights go beside the graph, which saves copying them into it and out again.
        weights = {name: each for name, each in self._constants.items() if each.ndim > 1}
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in weights.values()]
        options.add_external_initializers(list(weights), values)
        session = onnxruntime.InferenceSession(
            self._serialised(output), options, ["CPUExecutionProvider"]
        )
        return lambda x: session.run([output], {Graph.INPUT: x})[0]

    def _parameters(self, name: str) -> tuple[Floats, Floats]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants[name] = np.asarray(array, "<i8" if array.dtype.kind == "i" else "<f4", "C")
        return name

    def _serialised(self, output: str) -> bytes:
        constants = [_tensor(name, array) for name, array in self._constants.items()]
        floats = _message({1: _message({1: _FLOAT})})
        given, gives = (_message({1: name, 2: floats}) for name in (self.INPUT, output))
        graph = _message({1: self._nodes, 2: "network", 5: constants, 11: given, 12: gives})
        return _message({1: _IR_VERSION, 7: graph, 8: _message({2: _OPSET})})


# The fields' numbers are those of onnx.proto. The package `onnx` writes the same bytes, but
# importing it takes longer than building the network.


def _node(kind: str, inputs: list[str], output: str, attributes: Mapping[str, Any]) -> bytes:
    written = []
    for name, value in attributes.items():
        field, code = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}[type(value)]
        written.append(_message({1: name, field: value, 20: code}))
    return _message({1: inputs, 2: output, 4: kind, 5: written})


def _tensor(name: str, array: NDArray[Any]) -> bytes:
    head = {1: list(array.shape), 2: _INT64 if array.dtype.kind == "i" else _FLOAT, 8: name}
    elsewhere = {13: _message({1: "location", 2: "memory"}), 14: 1}
    return _message(head | (elsewhere if array.ndim > 1 else {9: array.tobytes()}))


def _message(fields: Mapping[int, Any]) -> bytes:
    """In the wire format of Protocol Buffers. A list is a repeated field."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value % 2**64)]
            elif isinstance(value, float):
                parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
            else:
                content = value.encode() if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    rest, low = divmod(number, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])
