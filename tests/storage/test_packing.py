import numpy as np
import pytest

from newcomer.storage.packing import Packer, unpack


@pytest.mark.parametrize(
    ("last", "dtype", "itemsize"),
    [
        *((5, "f4", 1), (300, "i8", 2), (1.7e9, "f8", 4), (2**31, "i8", 8), (2**64 - 1, "u8", 1)),
        *((0.5, "f4", 4), (np.nan, "f8", 8), (-0.0, "f4", 4)),
    ],
)
def test_a_narrowed_array_comes_back_bit_for_bit(last, dtype, itemsize):
    array, packer = np.array([1] * 20_000 + [last], dtype), Packer(narrows=True)
    packed = packer.pack(array, "numbers")
    assert [each.itemsize for each in packer.arrays.values()] == [itemsize]
    found = unpack(packed, packer.arrays)
    assert (found.dtype, found.tobytes()) == (array.dtype, array.tobytes())
