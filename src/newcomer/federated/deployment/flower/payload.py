"""Bytes as the records of a Flower message."""

from collections.abc import Iterator
from typing import NamedTuple

from flwr.app import ConfigRecord, RecordDict

# Flower reads a request before it checks the signature, and that lasts five minutes. So a request
# is kept small, and a reply goes in parts. A download may take any time, if it never stalls.
PART_BYTES = 1 << 19
_RECORD = "part"


class Part(NamedTuple):
    """A message, or some of the reply to it. Both have the number of their `exchange`."""

    exchange: int
    payload: bytes
    is_last: bool = True

    @classmethod
    def read(cls, records: RecordDict) -> "Part":
        match dict(records.config_records.get(_RECORD, {})):
            case {"exchange": int(exchange), "payload": bytes(payload), "is_last": bool(is_last)}:
                return cls(exchange, payload, is_last)
        raise ValueError("The records hold no part.")

    def records(self) -> RecordDict:
        return RecordDict({_RECORD: ConfigRecord(self._asdict())})

    def reply(self, payload: bytes) -> Iterator["Part"]:
        for start in range(0, len(payload) or 1, PART_BYTES):
            end = start + PART_BYTES
            yield Part(self.exchange, payload[start:end], end >= len(payload))
