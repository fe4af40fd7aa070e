"""Sentences' vectors, kept on disk by model and text so that each is computed once."""

from collections.abc import Collection

from newcomer.core.arrays import Floats
from newcomer.data import encoder
from newcomer.data.vector_cache import cached_vectors


def sentence_vectors(model: str, sentences: Collection[str]) -> dict[str, Floats]:
    """In half precision, whether they come from the cache or from the encoder."""
    identity = encoder.identity_of(model)
    return cached_vectors("text-1", identity, sentences, lambda new: encoder.encode(model, new))
