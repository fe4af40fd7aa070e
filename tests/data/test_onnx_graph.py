import os

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from newcomer.data.onnx_graph import Graph
from newcomer.data.pretrained import Weights


@pytest.mark.parametrize("precision", [torch.float32, torch.float16])
def test_layers_from_a_file_of_weights_give_what_pytorch_gives(tmp_path, precision):
    torch.manual_seed(0)
    layers = {name: torch.nn.Linear(8, 8) for name in ("query", "key", "value")}
    block = torch.nn.ModuleDict(layers | {"norm": torch.nn.LayerNorm(8, eps=0.1)}).to(precision)
    save_file(block.state_dict(prefix="block."), tmp_path / "weights", metadata={"format": "pt"})
    block, x = block.float(), torch.randn(3, 5, 8)
    heads = (block[name](x).unflatten(2, (2, 4)).transpose(1, 2) for name in layers)
    attended = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
    expected = block["norm"](attended).softmax(-2).permute(2, 0, 1).flatten(1).detach()

    graph = Graph(Weights(tmp_path / "weights"))
    y = graph.layer_norm(graph.self_attention(graph.INPUT, "block", 2), "block.norm", 0.1)
    y = graph.op("Transpose", graph.op("Softmax", y, axis=-2), perm=[2, 0, 1])
    network = graph.compiled(graph.op("Reshape", y, np.array([8, -1])))
    np.testing.assert_allclose(network(x.numpy()), expected, atol=1e-6)


def test_the_runtime_is_told_to_send_no_telemetry(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    graph = Graph({})
    graph.compiled(graph.op("Neg", graph.INPUT))
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
