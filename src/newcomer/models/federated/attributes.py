"""A client's attributes as a fixed number of inputs, so that no list of values is ever shared."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from xxhash import xxh3_64_intdigest

from newcomer.core.arrays import Floats, Ints, rows_of, starts_of, take_rows
from newcomer.core.stored import Stored
from newcomer.core.table import Kind, Table, number_in, values_in
from newcomer.numeric.padding import padded

# No client knows the others' numbers, so ranges are fixed: how many to a doubling, and an offset.
# The first two overlap and suit ages and amounts. The third suits years and small codes.
_RANGES = ((2, 0.0), (2, 0.5), (128, 0.0))


@dataclass(frozen=True)
class Hashing(Stored):
    """In a `mixed` column, each cell is a number or a category by its own looks."""

    columns: dict[str, Kind | Literal["mixed"]]
    size: int = 1024

    @classmethod
    def of(cls, people: Table, *, mixed: bool = False) -> "Hashing":
        """Free text is left out: it would tell one person from all others."""
        kinds = {name: c.kind for name, c in people.columns.items() if c.kind != "text"}
        return cls({name: "mixed" if mixed else kind for name, kind in kinds.items()})

    def inputs(self, people: Table) -> tuple[Ints, Floats]:
        """Each person's distinct inputs, padded, and a one for each that is no padding."""
        pairs = [np.zeros(0, np.int64)]
        for name in self.columns.keys() & people.columns.keys():
            cells, codes = people.columns[name].distinct()
            each = [self._inputs_of(name, cell) for cell in cells]
            starts, uses = take_rows(starts_of(np.array([*map(len, each)], np.int64)), codes)
            inputs = np.array([number for cell in each for number in cell], np.int64)
            pairs.append(rows_of(starts) * self.size + inputs[uses])
        owners, inputs = np.divmod(np.unique(np.concatenate(pairs)), self.size)
        starts = starts_of(np.bincount(owners, minlength=people.size))
        return padded(starts, inputs), padded(starts, np.ones(len(inputs), np.float32))

    def dense(self, people: Table) -> Floats:
        """People × 1 × `size`."""
        inputs, ones = self.inputs(people)
        dense = np.zeros((people.size, 1, self.size), np.float32)
        dense[ones.nonzero()[0], 0, inputs[ones > 0]] = 1
        return dense

    def _inputs_of(self, name: str, cell: str) -> list[int]:
        kind, number = self.columns[name], number_in(cell)
        is_number = not math.isnan(number) if kind == "mixed" else kind == "number"
        values = _ranges(number) if is_number else values_in(cell)
        keys = (f"{name}\0{value}".encode(errors="surrogatepass") for value in values)
        return [xxh3_64_intdigest(key) % self.size for key in keys]


def _ranges(number: float) -> list[str]:
    if math.isnan(number):
        return []
    doublings = math.asinh(number) / math.log(2)
    return [f"{n} {offset} {math.floor(n * doublings + offset)}" for n, offset in _RANGES]
