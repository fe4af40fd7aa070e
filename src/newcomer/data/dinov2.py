"""DINOv2 (Oquab et al. 2023), a vision transformer, for ONNX Runtime."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from newcomer.core.arrays import Floats
from newcomer.data.onnx_graph import Graph, Network

# A square picture is 12 by 12. Its makers use 16 by 16, which is nearly twice the work.
_PATCHES = 144
# ImageNet's, for red, green and blue.
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def pixels_of(picture: Image.Image, patch_size: int) -> Floats:
    """Height × width × colours. Nothing is cropped, as a product fills its picture."""
    scale = (_PATCHES / (picture.width * picture.height)) ** 0.5
    width, height = (patch_size * max(1, round(side * scale)) for side in picture.size)
    colours = np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC), np.float32)
    pixels: Floats = (colours / 255 - _MEAN) / _SPREAD
    return pixels


class Dinov2:
    """Gives a picture's vector, which is that of the class token."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Floats]) -> None:
        self._patch_size, self._layers = config["patch_size"], _layers(config, weights)
        kernel = weights["embeddings.patch_embeddings.projection.weight"]
        self._kernel = kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel))
        (positions,) = weights["embeddings.position_embeddings"]
        self._first = weights["embeddings.cls_token"][0] + positions[0]
        side = math.isqrt(len(positions) - 1)
        self._grid = positions[1:].reshape(side, side, -1)
        self._bias = weights["embeddings.patch_embeddings.projection.bias"]

    def __call__(self, picture: Image.Image) -> Floats:
        pixels = pixels_of(picture, size := self._patch_size)
        rows, columns = (side // size for side in pixels.shape[:2])
        patches = pixels.reshape(rows, size, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        side = len(self._grid)
        positions = _bicubic(columns, side) @ np.tensordot(_bicubic(rows, side), self._grid, 1)
        tokens = patches @ self._kernel + self._bias + positions.reshape(len(patches), -1)
        return self._layers(np.vstack([self._first, tokens])[np.newaxis])


def _layers(config: Mapping[str, Any], weights: Mapping[str, Floats]) -> Network:
    graph, x, epsilon = Graph(weights), Graph.INPUT, config["layer_norm_eps"]
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        y = graph.layer_norm(x, f"{layer}.norm1", epsilon)
        y = graph.self_attention(y, f"{layer}.attention.attention", config["num_attention_heads"])
        y = graph.linear(y, f"{layer}.attention.output.dense")
        x = graph.op("Add", x, graph.op("Mul", y, weights[f"{layer}.layer_scale1.lambda1"]))
        y = graph.linear(graph.layer_norm(x, f"{layer}.norm2", epsilon), f"{layer}.mlp.fc1")
        y = graph.linear(graph.op("Gelu", y), f"{layer}.mlp.fc2")
        x = graph.op("Add", x, graph.op("Mul", y, weights[f"{layer}.layer_scale2.lambda1"]))
    first = graph.op("Gather", x, np.array(0), axis=1)
    return graph.compiled(graph.layer_norm(first, "layernorm", epsilon))


def _bicubic(new: int, old: int) -> Floats:
    """New × old: the weights with which PyTorch stretches the position embeddings (Keys 1981)."""
    centres = (np.arange(new)[:, np.newaxis] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    x, a = np.abs(taps - centres), -0.75
    shares = np.where(x < 1, ((a + 2) * x - a - 3) * x**2 + 1, a * (((x - 5) * x + 8) * x - 4))
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, np.newaxis], taps.clip(0, old - 1)), shares)
    return matrix
