"""Progress while Numba compiles kernels, which it does once on each machine."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import event

from newcomer.core.progress import Progress, progress


class _Counter(event.Listener):
    """Opens its bar with the first kernel, so that a run with none shows nothing."""

    def __init__(self, bars: ExitStack) -> None:
        self._bars = bars
        self._bar: Progress | None = None

    def on_start(self, _: event.Event) -> None:
        if self._bar is None:
            bar = progress("Compiling for this machine, only this once", 0, "function")
            self._bar = self._bars.enter_context(bar)
        self._bar.update()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def compiling_shown(unless_ready: Any = None) -> Iterator[None]:
    """Listening takes too long for each list, so it is skipped once that kernel is compiled."""
    if unless_ready is not None and unless_ready.overloads:
        yield
        return
    with ExitStack() as bars, event.install_listener("numba:compile", _Counter(bars)):
        yield
