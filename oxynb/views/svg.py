"""A tree of cards as a static SVG, for a notebook with no kernel. It needs no Graphviz."""

from __future__ import annotations

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from oxynb.views.markup import escape

MOST_CARDS = 120
WIDTH, HEIGHT, GAP_X, GAP_Y, MARGIN = 200, 44, 28, 8, 14
LINE = 18

SIGNS = {"done": "✓", "failed": "✕", "denied": "⊘", "paused": "‖", "running": "…"}

_STYLE = """
svg{--back:#fff;--card:#f6f8fa;--line:#afb8c1;--text:#1f2328;--soft:#59636e;--bad:#c62828;\
--good:#1a7f37;--accent:#1565c0}
@media(prefers-color-scheme:dark){svg{--back:#1b1b1b;--card:#272727;--line:#616161;--text:#eee;\
--soft:#b0b0b0;--bad:#ff8a80;--good:#7bd88f;--accent:#64b5f6}}
.oxy-back{fill:var(--back);stroke:var(--line)}.oxy-card{fill:var(--card);stroke:var(--line)}
.oxy-edge{fill:none;stroke:var(--line)}.oxy-text{fill:var(--text)}.oxy-soft{fill:var(--soft)}
.oxy-done{fill:var(--good)}.oxy-failed,.oxy-denied{fill:var(--bad)}
.oxy-paused,.oxy-running{fill:var(--accent)}.oxy-edited{stroke:var(--accent)}
"""


@dataclass(frozen=True)
class Card:
    depth: int
    name: str
    label: str
    detail: str
    status: str = ""
    marks: tuple[str, ...] = ()
    model: str = ""


def _fit(text: str, room: int) -> str:
    used = 0
    for index, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > room:
            return f"{text[: max(index - 1, 0)]}…"
    return text


def _text(x: float, y: float, content: str, style: str = "text", more: str = "") -> str:
    return f'<text x="{x}" y="{y}" class="oxy-{style}" {more}>{escape(content)}</text>'


def _card(card: Card, name: str, x: int, y: int) -> str:
    box = f'x="{x}" y="{y}" width="{WIDTH}" height="{HEIGHT}" rx="6" fill="#f6f8fa"'
    edited = " oxy-edited" * ("edited" in card.marks)
    dashed = ' stroke-dasharray="4 3"' * bool({"reused", "cached"} & set(card.marks))
    unusual = [card.status] if card.status not in ("", "done") else []
    label = " · ".join([*unusual, *card.marks][:2]) or _fit(card.model, 18) or card.label
    sign = _text(x + 9, y + 18, SIGNS.get(card.status, "■"), card.status) if card.status else ""
    left = x + (25 if card.status else 10)
    return (
        f'<rect {box} class="oxy-card{edited}"{dashed}/>{sign}'
        + _text(left, y + 18, _fit(name, 22 - len(label) * 3 // 4), more='font-weight="600"')
        + _text(x + WIDTH - 8, y + 18, label, "soft", 'font-size="10" text-anchor="end"')
        + _text(x + 10, y + 35, _fit(card.detail, 28), "soft", 'font-size="11"')
    )


def draw(cards: Sequence[Card], title: str, caption: str = "", left_out: int = 0) -> str:
    """`cards` are in reading order. Each sits in the row of its first child, as in the widget."""
    shown, parts = cards[:MOST_CARDS], []
    row, previous_depth = -1, 0
    above: dict[int, int] = {}  # the y of the latest card at each depth
    names: dict[int, str] = {}  # and its name, which a hierarchy's cards do not repeat
    for index, card in enumerate(shown):
        row += index == 0 or card.depth <= previous_depth
        previous_depth = card.depth
        x = MARGIN + card.depth * (WIDTH + GAP_X)
        y = above[card.depth] = MARGIN + 26 + row * (HEIGHT + GAP_Y)
        if card.depth:
            start, end = above[card.depth - 1] + HEIGHT // 2, y + HEIGHT // 2
            path = f"M{x - GAP_X} {start}h{GAP_X // 2}V{end}H{x}"
            parts.append(f'<path class="oxy-edge" fill="none" stroke="#afb8c1" d="{path}"/>')
        names[card.depth] = card.name
        own = card.name.removeprefix(f"{names[card.depth - 1]} > ") if card.depth else card.name
        parts.append(_card(card, own, x, y))
    columns = max((card.depth for card in shown), default=0) + 1
    width = max(2 * MARGIN + columns * (WIDTH + GAP_X) - GAP_X, 520)
    more = len(cards) - len(shown) + left_out
    lines = [f"… and {more:,} more"] if more else []
    for paragraph in caption[:1_500].splitlines():
        lines += textwrap.wrap(paragraph, width // 8)
    bottom = MARGIN + 26 + (row + 1) * (HEIGHT + GAP_Y)
    parts += [_text(MARGIN, bottom + 14 + n * LINE, line) for n, line in enumerate(lines)]
    height = bottom + len(lines) * LINE + MARGIN - (0 if lines else GAP_Y)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="system-ui,sans-serif" font-size="13">'
        f"<style>{_STYLE}</style>"
        f'<rect class="oxy-back" fill="#fff" x=".5" y=".5" width="{width - 1}" '
        f'height="{height - 1}" rx="8"/>'
        f"{_text(MARGIN, MARGIN + 12, _fit(title, width // 7))}{''.join(parts)}</svg>"
    )
