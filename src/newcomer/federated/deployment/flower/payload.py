"""Bytes as a Flower message, which travels as several objects, each in a request of its own."""

from collections.abc import Sequence
from typing import cast

from flwr.app import ConfigRecord, Message, RecordDict
from flwr.proto.message_pb2 import ObjectTree
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.object_store import ObjectStore

# Flower gives each request 30 seconds, and its signature five minutes, so a reply goes in parts.
PART_BYTES = 1 << 18
_PLACE, _BYTES = "place", "bytes"


def to_records(payload: bytes, part_bytes: int = PART_BYTES) -> RecordDict:
    starts = range(0, len(payload), part_bytes)
    parts = (ConfigRecord({_PLACE: n, _BYTES: payload[n : n + part_bytes]}) for n in starts)
    return RecordDict({str(part[_PLACE]): part for part in parts})


def store_message(message: Message, store: ObjectStore) -> None:
    """Give the message its id, and put its objects where the other side will fetch them."""
    with no_object_id_recompute():
        message.metadata.__dict__["_message_id"] = message.object_id
        store.preregister(message.metadata.run_id, get_object_tree(message))
        for name, each in get_all_nested_objects(message).items():
            store.put(name, each.deflate())


def objects_in(tree: ObjectTree) -> list[str]:
    """The parts come first, then the list of them, and the message last."""
    return [branch.object_id for branch in iterate_object_tree(tree)]


def from_records(objects: Sequence[bytes | None]) -> bytes:
    records = (ConfigRecord.inflate(part or b"") for part in objects[:-2])
    parts = {cast(int, record[_PLACE]): cast(bytes, record[_BYTES]) for record in records}
    return b"".join(parts[place] for place in sorted(parts))
