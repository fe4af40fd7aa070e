"""When a list is for, and what the ranker is told of the person."""

import numpy as np

from newcomer.core.arrays import Floats, Mask
from newcomer.core.times import EARLIEST_DATE
from newcomer.models.blend.schema import CONTEXT
from newcomer.models.blend.sources import LiveArrays
from newcomer.models.live.history import HOUR, History
from newcomer.models.live.neighbours import fans_before, has_event
from newcomer.numeric.jit import inner

_CONTEXT_SIZE = len(CONTEXT)


@inner(allocates=True, fastmath=False)
def context_of(live: LiveArrays, liked: Mask, history: History) -> tuple[int, Floats]:
    """The moment that the list is for, and the `CONTEXT`.

    A history with old times that the log never had is from another source, and about its own
    period. One that the log has is of someone who is back, and the list is for now.
    """
    log, size, count, time = live.positions, len(live.times), len(history.items), history.time
    gap, is_dated, stamps = live.now - time, time >= EARLIEST_DATE, log.stamps[:size]
    backdated = gap > HOUR * is_dated
    if backdated and is_dated:
        then = int(np.searchsorted(stamps, history.opened, "right"))
        is_too_old = then == 0 and not live.is_whole
        is_known = has_event(log, live.times, history.opener, history.opened, then)
        backdated = not (is_too_old or is_known)
    absent, fitted, strength = gap > HOUR and not backdated, 0, 0.0 if count else 1.0
    for place, item in enumerate(history.items):
        fitted += item < len(liked) and liked[item]
        strength = max(strength, min(history.strengths[place], 1))
    fans = fans_before(log, history.items[-1], size) if count else 0

    context = np.empty(_CONTEXT_SIZE, np.float32)
    context[0], context[1], context[2] = 1, not count, np.log1p(count) / 2
    context[3], context[4] = 1 / (1 + count), 1 / (1 + fitted)
    context[5], context[6], context[7] = count > 0 and np.isnan(time), backdated, absent
    context[8] = np.log(gap / HOUR) / 4 if absent else 0
    context[9] = 1 / (1 + history.visit * (not absent))
    context[10], context[11] = history.visit == count and not absent, strength
    context[12], context[13] = np.log1p(fans) / 4, live.liveness
    context[14] = live.liveness * (not count)
    return int(np.searchsorted(stamps, time, "right")) if backdated else size, context
