"""A training's loss as a curve. One drawing serves the live cell, the widget and the saved page."""

from __future__ import annotations

from oxynb.evolve.training import Training

WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 400, 190, 40, 10, 24
MOST_POINTS = 200
_ACCENT = "stroke:var(--jp-brand-color1,#2f7fd1)"


def loss_svg(training: Training) -> str:
    """It holds no text but numbers and its own words, so it is safe to put in a page."""
    losses, floor = training.losses, HEIGHT - BOTTOM
    each = -(-len(losses) // MOST_POINTS) or 1  # steps to a point, which is their mean
    runs = [losses[start : start + each] for start in range(0, len(losses), each)]
    means = [sum(run) / len(run) for run in runs]
    most = max(means, default=0) or 1
    points = [
        (
            LEFT + (WIDTH - LEFT - 6) * (n * each + len(run) - 1) / max(training.steps - 1, 1),
            floor - (floor - TOP) * mean / most,
        )
        for n, (run, mean) in enumerate(zip(runs, means, strict=True))
    ]
    levels = {TOP: most, (TOP + floor) // 2: most / 2, floor: 0}
    grid = "".join(f"M{LEFT} {y}H{WIDTH - 6}" for y in levels)
    labels = [(LEFT - 6, y + 4, "end", f"{value:.2g}") for y, value in levels.items()]
    if training.steps:
        labels += [
            (LEFT, HEIGHT - 6, "start", "step 1"),
            (WIDTH - 6, HEIGHT - 6, "end", f"{training.steps:,}"),
        ]
    texts = "".join(
        f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
        for x, y, anchor, text in labels
    )
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    said = f"Training loss, from {losses[0]:.3g} to {losses[-1]:.3g}" if losses else "No loss yet"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{said}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" style="max-width:100%;height:auto">'
        f'<path d="{grid}" stroke="currentColor" opacity="0.18"/>'
        f'<g fill="currentColor" opacity="0.75" font-size="11">{texts}</g>'
        f'<polyline points="{line}" fill="none" stroke-width="1.8" stroke-linejoin="round" '
        f'style="{_ACCENT}"/></svg>'
    )
