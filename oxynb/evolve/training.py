"""How far a training has come, and its loss at each step."""

from __future__ import annotations

import time
from dataclasses import dataclass, field


@dataclass
class Training:
    steps: int = 0  # in all. It is 0 while the model loads.
    losses: list[float] = field(default_factory=list)
    device: str = ""
    carried_over: int = 0  # steps that an earlier attempt made
    saved: int = 0  # the step of its last checkpoint
    _times: list[float] = field(default_factory=list, repr=False)

    def begin(self, steps: int, losses: list[float], device: str) -> None:
        self.steps, self.losses, self.device = steps, losses, device
        self.carried_over = self.saved = len(losses)
        self._times = [time.monotonic()]

    def add(self, loss: float) -> None:
        self.losses.append(loss)
        self._times.append(time.monotonic())

    @property
    def seconds_left(self) -> float | None:
        """At the pace of its latest steps. The very first is slow, and is left out."""
        latest = self._times[1:][-30:]
        if len(latest) < 2:
            return None
        return (latest[-1] - latest[0]) / (len(latest) - 1) * (self.steps - len(self.losses))

    def __str__(self) -> str:
        if not self.steps:
            return "loading the model"
        parts = [f"loss {self.losses[-1]:.3f}"] if self.losses else []
        if seconds := self.seconds_left:
            left = f"{seconds / 60:.0f} min" if seconds >= 90 else f"{max(seconds, 1):.0f} s"
            parts.append(f"about {left} left")
        return " · ".join([*parts, "on the CPU" if self.device == "cpu" else "on the GPU"])
