"""A vector for each item and entity: the mean Sentence-BERT vector of its sentences."""

import re
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog, Table, TextVectors
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn

# The English or the multilingual model, by the languages of the catalog.
DEFAULT_TEXT_MODEL = "auto"

# After a line, or after a stop that does not follow an initial or a short form such as "Dr".
_SENTENCE_BREAK = re.compile(
    r"\n|(?<=[。！？])|(?<=[.!?])(?<!\b\w\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)\s+(?![\sa-z(])"
)


def is_a_model(name: str | None) -> TypeGuard[str]:
    return name is not None and name.lower() != "none"


def with_text(dataset: Dataset, model: str | None = DEFAULT_TEXT_MODEL) -> Dataset:
    """With `catalog.text` from the named model or folder. "none" or None leaves it empty."""
    catalog, text = dataset.catalog, None
    if is_a_model(model):
        nodes = _sentences(catalog.attributes, np.arange(len(catalog)))
        nodes += _sentences(catalog.entity_texts, np.arange(catalog.entity_texts.size))
        if any(nodes):
            from newcomer.data.encoder import default_model, full_name

            # Entities are mostly names, which say little of the language.
            described = nodes[: len(catalog)] if any(nodes[: len(catalog)]) else nodes
            texts = (" ".join(node) for node in described if node)
            name = default_model(texts) if model == DEFAULT_TEXT_MODEL else full_name(model)
            vectors = _mean_vectors(name, nodes)
            text = TextVectors(name, vectors[: len(catalog)], vectors[len(catalog) :])
    return replace(dataset, catalog=replace(catalog, text=text))


def with_new_text(before: Catalog, after: Catalog) -> Catalog:
    """`after`, which grew from `before`, with vectors for the text that is new or edited."""
    from newcomer.data.attributes import edited_rows

    if before.text is None:
        return after
    items = edited_rows(before.attributes, after.attributes, only_text=True)
    entities = edited_rows(before.entity_texts, after.entity_texts, only_text=True)
    nodes = _sentences(after.attributes, items) + _sentences(after.entity_texts, entities)
    model, width = before.text.model, before.text.items.shape[1]
    vectors = _mean_vectors(model, nodes) if any(nodes) else np.zeros((len(nodes), width))
    if vectors.shape[1] != width:
        cause = f"the text model {model!r} is no longer the one that this model was fitted with"
        raise InputError(cause, "Put the earlier one back, or fit again.")
    _warn_of_unread(model, nodes)
    text = TextVectors(
        model,
        _with_rows(before.text.items, len(after), items, vectors[: len(items)]),
        _with_rows(before.text.entities, len(after.entities), entities, vectors[len(items) :]),
    )
    return replace(after, text=text)


def item_vectors(model: str, catalog: Catalog) -> Floats:
    """For items that all have text."""
    return _mean_vectors(model, _sentences(catalog.attributes, np.arange(len(catalog))))


def sentences_in(text: str) -> list[str]:
    return [" ".join(words) for part in _SENTENCE_BREAK.split(text) if (words := part.split())]


def _sentences(table: Table, rows: Ints) -> list[list[str]]:
    """Each row's sentences. A title or a name is one, whatever stops it has."""
    nodes: list[list[str]] = [[] for _ in rows]
    for name, column in table.columns.items():
        if column.kind == "text":
            for node, row in zip(nodes, rows.tolist(), strict=True):
                if cell := column.cell(row):
                    node += [cell] if name in ("title", "name") else sentences_in(cell)
    return nodes


def _warn_of_unread(model: str, nodes: list[list[str]]) -> None:
    if not any(texts := [" ".join(node) for node in nodes]):
        return
    from newcomer.data.bert import ENGLISH
    from newcomer.data.languages import is_in_latin_letters

    if model == ENGLISH and (unread := sum(not is_in_latin_letters(text) for text in texts)):
        warn(
            f"This model's encoder reads English, and {unread:,} of the new texts are in another "
            "script. A new fit, with these texts in its data, chooses the encoder again."
        )


def _mean_vectors(model: str, nodes: list[list[str]]) -> Floats:
    from newcomer.data.text_cache import sentence_vectors

    vectors = sentence_vectors(model, {sentence for node in nodes for sentence in node})
    means = np.zeros((len(nodes), len(next(iter(vectors.values())))), np.float16)
    for row, node in enumerate(nodes):
        if node:
            means[row] = np.mean([vectors[sentence] for sentence in node], axis=0, dtype=np.float32)
    return means


def _with_rows(vectors: Floats, size: int, rows: Ints, given: Floats) -> Floats:
    if not len(rows):
        return vectors
    grown = np.pad(vectors, ((0, size - len(vectors)), (0, 0)))
    grown[rows] = given
    return grown
