"""What a federated run cost."""

from dataclasses import dataclass

from newcomer.core.stored import Stored


@dataclass(frozen=True)
class Traffic(Stored):
    """Over all clients and rounds: the answers given, and the bytes of their numbers."""

    answers: int = 0
    downloaded: int = 0
    uploaded: int = 0

    def __add__(self, more: "Traffic") -> "Traffic":
        return Traffic(
            self.answers + more.answers,
            self.downloaded + more.downloaded,
            self.uploaded + more.uploaded,
        )

    def __str__(self) -> str:
        down, up = (size / max(self.answers, 1) / 1e6 for size in (self.downloaded, self.uploaded))
        return (
            f"Simulated clients answered {self.answers:,} times. "
            f"Each time, on average, {down:,.3f} MB went down and {up:,.3f} MB up."
        )
