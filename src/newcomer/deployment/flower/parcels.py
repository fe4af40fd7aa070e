"""Bytes as a Flower message, which travels as three objects: itself, its records and a record."""

from flwr.app import ConfigRecord, Message, RecordDict
from flwr.proto.message_pb2 import ObjectTree
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.object_store import ObjectStore

OBJECTS = 3
_NAME = "newcomer"


def wrapped(payload: bytes) -> RecordDict:
    return RecordDict({_NAME: ConfigRecord({_NAME: payload})})


def stow(message: Message, store: ObjectStore) -> None:
    """Give the message its id, and put its objects where the other side will fetch them."""
    with no_object_id_recompute():
        message.metadata.__dict__["_message_id"] = message.object_id
        store.preregister(message.metadata.run_id, get_object_tree(message))
        for name, each in get_all_nested_objects(message).items():
            store.put(name, each.deflate())


def objects_in(tree: ObjectTree) -> list[str]:
    """The record comes first, and the message last."""
    return [branch.object_id for branch in iterate_object_tree(tree)]


def unwrapped(record: bytes) -> bytes:
    payload = ConfigRecord.inflate(record)[_NAME]
    if not isinstance(payload, bytes):
        raise ValueError("The record holds no bytes.")
    return payload
