"""Whether a node's sums may count. This stops accidents, and bounds what a liar can do at once."""

import math

import numpy as np

from newcomer.deployment.blueprint import shapes_of
from newcomer.deployment.faults import NodeFaultError
from newcomer.deployment.replies import Sums
from newcomer.federated.task import Bounds
from newcomer.storage.packing import Arrays

_ROUNDING = 1.001
# A vector of n standard normal numbers is longer than √n + 10 once in 10²¹ times.
_NOISE_MARGIN = 10


def inspect(
    claims: Sums, sums: Arrays, expected: Arrays, bounds: Bounds, clients: int, *, noisy: bool
) -> None:
    """`clients` is how many were asked. A `noisy` node keeps secret how many of them answered."""
    if sums.keys() != expected.keys():
        raise NodeFaultError("its update has the wrong keys")
    if shapes_of(sums) != shapes_of(expected) or any(s.dtype != "f4" for s in sums.values()):
        raise NodeFaultError("its update has the wrong shape or type")
    if not all(np.isfinite(values).all() for values in sums.values()):
        raise NodeFaultError("its update is not finite")
    least, most = (0, clients) if noisy else (claims.clients, claims.clients * bounds.weight)
    if claims.clients > clients or not least <= claims.weight <= most:
        raise NodeFaultError("it claims a weight that its clients cannot have")
    longest = bounds.length * claims.weight
    if noisy:
        numbers = sum(values.size for values in sums.values())
        longest = bounds.length * (clients + claims.noise * (math.sqrt(numbers) + _NOISE_MARGIN))
    length = math.sqrt(sum(np.square(values, dtype="f8").sum() for values in sums.values()))
    if length > longest * _ROUNDING:
        raise NodeFaultError("its update is longer than its clients' clipped updates can be")
