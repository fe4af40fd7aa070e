"""The sentence encoders that run on ONNX Runtime: two small BERT networks of one shape."""

from collections.abc import Sequence

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.data.onnx_graph import Graph, Network
from newcomer.data.pretrained import Weights, model_file
from newcomer.data.tokens import UnigramTokenizer, WordPieceTokenizer

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

LAYERS = {ENGLISH: 6, MULTILINGUAL: 12}
_HEADS, _EPSILON = 12, 1e-12


def english_tokenizer() -> WordPieceTokenizer:
    return WordPieceTokenizer(model_file(ENGLISH, "tokenizer.json"), limit=256)


def multilingual_tokenizer() -> UnigramTokenizer:
    return UnigramTokenizer(model_file(MULTILINGUAL, "tokenizer.json"), limit=128)


class BertEncoder:
    """It gives the vectors that sentence-transformers gives: the mean over the tokens."""

    def __init__(self, model: str) -> None:
        self._is_english = model == ENGLISH
        # First, so that the memory for reading it is free again when the network needs most.
        self._tokenizer = english_tokenizer() if self._is_english else multilingual_tokenizer()
        self._weights = Weights(model_file(model, "model.safetensors"))
        self._network = _network(self._weights, LAYERS[model])
        self._type = self._weights["embeddings.token_type_embeddings.weight"][0]
        self._positions = self._weights["embeddings.position_embeddings.weight"]

    def length(self, sentence: str) -> int:
        return len(self._tokenizer(sentence))

    def vectors(self, sentences: Sequence[str], _batch_size: int) -> Floats:
        """Of sentences of one length, so that there is no padding to mask."""
        tokens = np.array([self._tokenizer(sentence) for sentence in sentences])
        # Looked up here, so that the table, which is most of the model, stays on disk.
        words = self._weights.rows("embeddings.word_embeddings.weight", tokens)
        embedded = words + self._type + self._positions[: tokens.shape[1]]
        means: Floats = self._network(embedded).mean(axis=1)
        return means / np.linalg.norm(means, axis=1, keepdims=True) if self._is_english else means


def _network(weights: Weights, layers: int) -> Network:
    graph = Graph(weights)

    def added_and_normalised(x: str, update: str, name: str) -> str:
        summed = graph.op("Add", x, graph.linear(update, f"{name}.dense"))
        return graph.layer_norm(summed, f"{name}.LayerNorm", _EPSILON)

    x = graph.layer_norm(graph.INPUT, "embeddings.LayerNorm", _EPSILON)
    for name in (f"encoder.layer.{n}" for n in range(layers)):
        attended = graph.self_attention(x, f"{name}.attention.self", _HEADS)
        x = added_and_normalised(x, attended, f"{name}.attention.output")
        hidden = graph.op("Gelu", graph.linear(x, f"{name}.intermediate.dense"))
        x = added_and_normalised(x, hidden, f"{name}.output")
    return graph.compiled(x)
