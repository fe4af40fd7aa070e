"""How large and how deep an input may be. Each limit is far above real use."""

from os import PathLike

from newcomer.core.errors import InputError

MOST_COLUMNS = 10_000
LONGEST_CELL = 1_000_000
DEEPEST_NESTING = 32
MOST_MEMBERS = 10_000
# A table shrinks 5 to 30 times when it is packed, and a file made to fill the memory 1,000 times.
_MOST_GROWTH = 200
_ALWAYS_ALLOWED = 256 * 10**6
_NEVER_ALLOWED = 16 * 10**9


def room_for(packed: int) -> int:
    """How many bytes may come out of a file of this size."""
    return min(max(_ALWAYS_ALLOWED, _MOST_GROWTH * packed), _NEVER_ALLOWED)


def too_large(file: PathLike[str], room: int) -> InputError:
    cause = f"this unpacks to more than {room / 1e6:,.0f} MB, the limit for a file of its size"
    return InputError(cause, "If it is really a table, unpack it or save it as plain CSV.", file)


def too_long(file: str | PathLike[str], line: int | None) -> InputError:
    cause = f"a cell is longer than the limit of {LONGEST_CELL:,} characters"
    return InputError(cause, "Shorten it, or close the quotation mark that starts it.", file, line)


def too_deep(file: PathLike[str], line: int | None) -> InputError:
    cause = f"values are nested more than {DEEPEST_NESTING} deep, which is the limit"
    return InputError(cause, "Give each event or item a flat record of its own.", file, line)
