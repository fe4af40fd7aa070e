"""A list's id: its time in milliseconds, its kind, and a number that nobody can guess.

So any replica can tell an id's age and kind before the list is written. Its bytes are its key.
"""

import re
from typing import Literal, get_args

ListKind = Literal["personal", "impersonal", "similar"]
KINDS: tuple[ListKind, ...] = get_args(ListKind)

ID_FORMAT = "{milliseconds:012x}{kind:02x}{random:018x}"
RANDOM_BITS, _TIME_BYTES = 72, 6
_HEX = re.compile(f"[0-9a-f]{{12}}0[0-{len(KINDS) - 1}][0-9a-f]{{18}}")


def first_key(moment: float) -> bytes:
    """It sorts before the keys of that time, and after all earlier ones."""
    return min(max(int(1000 * moment), 0), 256**_TIME_BYTES - 1).to_bytes(_TIME_BYTES)


def key_of(list_id: str | None) -> bytes | None:
    return bytes.fromhex(list_id) if list_id and _HEX.fullmatch(list_id) else None


def time_of(key: bytes) -> float:
    return int.from_bytes(key[:_TIME_BYTES]) / 1000


def kind_of(key: bytes) -> ListKind:
    return KINDS[key[_TIME_BYTES]]
