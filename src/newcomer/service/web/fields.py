"""The kinds of value in a request, and their limits."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.json_schema import WithJsonSchema

from newcomer.data.times import time_in

MOST_BYTES = 8_000_000
MOST_EVENTS, MOST_ROWS, MOST_COLUMNS = 10_000, 1000, 200
LONGEST_HISTORY, MOST_CANDIDATES, MOST_VALUES = 5000, 100_000, 200
LONGEST_LIST, LONGEST_SLOW_LIST = 10_000, 100
LONGEST_ID, LONGEST_TEXT = 1000, 20_000

# As in a file: room is left to add up weights in single precision.
_LARGEST = 1e30


def or_else(expected: str) -> WrapValidator:
    """One message for a choice of types, in place of one for each."""

    def checked(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError(f"Input should be {expected}") from None

    return WrapValidator(checked)


def _digits(value: object) -> object:
    return str(value) if type(value) is int else value


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("Input should not be blank")
    return text


def _seconds(time: float | str) -> float:
    if not abs(seconds := time_in(str(time).strip())) <= _LARGEST:
        raise ValueError(time)
    return seconds


Name = Annotated[str, Field(min_length=1, max_length=LONGEST_ID), AfterValidator(_filled)]
Id = Annotated[
    Name,
    BeforeValidator(_digits),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1, "maxLength": LONGEST_ID}),
]
Text = Annotated[str, Field(max_length=LONGEST_TEXT)]
Number = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Time = Annotated[
    Number | Name,
    AfterValidator(_seconds),
    or_else("a finite number, or a date such as 2024-01-31T14:05:09Z"),
]

_Value = Text | bool | int | Number
Values = Annotated[
    _Value | Annotated[list[_Value], Field(max_length=MOST_VALUES)],
    or_else(
        f"text of at most {LONGEST_TEXT:,} characters, a finite number, "
        f"or a list of at most {MOST_VALUES} of those"
    ),
]
