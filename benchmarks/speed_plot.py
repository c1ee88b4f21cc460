"""The plot of `benchmarks.speed`."""

from collections.abc import Container, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

ACCENT, GREY = "#1976d2", "#b0b7bd"


def draw(
    timings: Mapping[str, Mapping[str, float]],
    workloads: Sequence[str],
    *,
    ours: Container[str],
    file: Path,
) -> None:
    """A panel of bars for each workload, each on a linear scale of its own."""
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    panels = figure.subplots(1, len(workloads), sharey=True)
    for panel, workload in zip(panels, workloads, strict=True):
        for place, (label, own) in enumerate(timings.items()):
            if (seconds := own.get(workload)) is not None:
                bar = panel.barh(place, seconds, color=ACCENT if label in ours else GREY)
                text = f"{1e3 * seconds:,.{1 if seconds < 0.01 else 0}f}"
                panel.bar_label(bar, [text], padding=3, fontsize=9)
        panel.set(title=workload, xticks=[])
        panel.margins(x=0.3)
        panel.tick_params(length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].set_yticks(range(len(timings)), list(timings))
    panels[0].invert_yaxis()
    figure.supxlabel("Milliseconds. Shorter is better.", fontsize=10)
    figure.savefig(file, dpi=110)
