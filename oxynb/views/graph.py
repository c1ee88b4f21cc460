"""A run's calls, or who may call whom, as a picture and as Graphviz."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oxynb.base import registry
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.files import exporting
from oxynb.base.secrets import redact
from oxynb.flows.hierarchy import Category
from oxynb.records.prices import tokens_text
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.run import Run
from oxynb.views import rows, svg
from oxynb.views.cards import gist
from oxynb.views.markup import PRACTICE_LABEL, printable
from oxynb.views.requests import Payload
from oxynb.views.svg import Card

if TYPE_CHECKING:
    import graphviz

FORMATS = (".dot", ".gv", ".svg", ".png", ".pdf")


class TreeRow(Payload):
    """A card of the topology, as the widget draws it."""

    def __init__(self, number: int, parent: int | None, card: Card) -> None:
        self.number: int = number
        self.parent: int | None = parent
        self.name: str = card.name
        self.kind: str = card.label
        self.marks: list[str] = list(card.marks)
        self.preview: str = card.detail


@dataclass(frozen=True)
class Graph(registry.HasView):
    """A drawing of a run or a system, as `graph` returns it.

    Its `cards` are in reading order. In Graphviz, cards that have the same key share one box.
    """

    title: str
    cards: list[Card]
    keys: list[str]
    system: MAS | None = None
    left_out: int = 0  # cards, where it is only an outline

    def _with_parents(self) -> Iterator[tuple[int, int | None, Card]]:
        latest: dict[int, int] = {}
        for index, card in enumerate(self.cards):
            latest[card.depth] = index
            yield index, latest.get(card.depth - 1), card

    def to_graphviz(self) -> graphviz.Digraph:
        """The same graph as an object of the graphviz package, to restyle or to render."""
        import graphviz

        def label(*lines: str) -> Any:
            # Graphviz reads backslashes and HTML entities even in a quoted label.
            safe = (graphviz.escape(printable(line).replace("&", "&amp;")) for line in lines)
            return graphviz.nohtml("\\n".join(line for line in safe if line))

        font = {"fontname": "Helvetica", "fontsize": "11"}
        dot = graphviz.Digraph(
            graph_attr={"rankdir": "LR", "labelloc": "t", "label": label(self.title), **font},
            node_attr={"shape": "box", "fillcolor": "#f6f8fa", "color": "#8c959f", **font},
            edge_attr={"color": "#8c959f", "arrowsize": "0.7"},
        )
        boxes: dict[str, str] = {}
        for index, parent, card in self._with_parents():
            if self.keys[index] not in boxes:
                boxes[self.keys[index]] = box = f"n{len(boxes)}"
                state = " · ".join(filter(None, [card.label, card.status, *card.marks]))
                dashed = ",dashed" * bool({"reused", "cached"} & set(card.marks))
                red = {"color": "#c62828"} if card.status in ("failed", "denied") else {}
                text = label(card.name, card.model, state, card.detail[:48])
                dot.node(box, text, style=f"rounded,filled{dashed}", **red)
            if parent is not None:
                dot.edge(boxes[self.keys[parent]], boxes[self.keys[index]])
        return dot

    @property
    def dot(self) -> str:
        """Its source in Graphviz's DOT language."""
        return str(self.to_graphviz().source)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write .dot, .svg, .png or .pdf, by the suffix of `path`. The last two need Graphviz.

        `force` replaces a file that is not an earlier export.
        """
        import graphviz

        file = Path(path).expanduser()
        suffix = file.suffix.lower()
        if suffix not in FORMATS:
            raise InvalidValue(f"A graph is saved as {', '.join(FORMATS)}, not as {file.name!r}.")
        try:
            is_source = suffix in (".dot", ".gv")
            content = self.dot.encode() if is_source else self.to_graphviz().pipe(suffix[1:])
        except graphviz.ExecutableNotFound:
            if suffix != ".svg":
                raise OxyError(
                    f"{suffix} needs Graphviz's dot program (apt, brew or conda install graphviz). "
                    ".svg and .dot work without it."
                ) from None
            content = self.svg().encode()
        with exporting(file, force=force) as draft:
            draft.write_bytes(content)
        return file

    def svg(self, caption: str = "") -> str:
        """An SVG picture, with `caption` below it. This needs no Graphviz."""
        return svg.draw(self.cards, self.title, caption, self.left_out)

    def __str__(self) -> str:
        lines = [
            "  " * card.depth
            + "  ".join(filter(None, [card.name, card.status, *card.marks, card.detail]))
            for card in self.cards[: svg.MOST_CARDS]
        ]
        return printable("\n".join([self.title, *lines]))

    def __repr__(self) -> str:
        return f"<Graph {self.title}>"

    def _ipython_display_(self) -> None:
        registry.find("graph view")(self)

    def tree_rows(self) -> list[TreeRow]:
        return [TreeRow(*each) for each in self._with_parents()]


def graph(source: Run | MAS, root: str | None = None) -> Graph:
    """Draw the calls of a run, or which components of a MAS may call which.

    `source` is the run or the MAS. For a MAS, `root` names the component to start from.
    """
    if isinstance(source, Run):
        return _calls(source)
    if isinstance(source, MAS):
        return _topology(source, root)
    raise InvalidValue(f"graph() draws a Run or a MAS, not {source!r}.")


def outline(source: Run | Graph) -> Graph:
    """As much as a static picture holds: a run's first calls, or a topology's upper levels."""
    if isinstance(source, Run):
        return _calls(source, svg.MOST_CARDS)
    at_depth = Counter(card.depth for card in source.cards)
    totals = itertools.accumulate(at_depth[depth] for depth in range(len(at_depth)))
    levels = max(2, sum(total <= svg.MOST_CARDS for total in totals))
    cards = [card for card in source.cards if card.depth < levels]
    keys = [card.name for card in cards]
    return replace(source, cards=cards, keys=keys, left_out=len(source.cards) - len(cards))


def _calls(run: Run, most: int | None = None) -> Graph:
    walk = list(itertools.islice(run.walk(), most))
    count, spent, uncounted = len(run.nodes), rows.tokens(run)[0], run.uncounted
    cards = [
        Card(
            depth,
            node.name,
            node.kind,
            rows.preview(node),
            node.status,
            tuple(label for label in node.labels if label != node.effect),
            rows.model_of(node),
        )
        for node, depth in walk
    ]
    parts = [run.name, run.status, f"{count:,} call{'s' * (count != 1)}"]
    parts += [tokens_text(spent, uncounted)] if spent or uncounted else []
    parts += [PRACTICE_LABEL] if run.practice else []
    return Graph(" · ".join(parts), cards, [node.id for node, _ in walk], None, count - len(cards))


def _callees(oxy: Oxy) -> list[str]:
    if isinstance(oxy, Category) and oxy.path:  # a hierarchy's model is drawn once, at its root
        return list(oxy.uses)
    return [*oxy.permitted, *(member.name for member in oxy.members)]


def _topology(mas: MAS, root: str | None) -> Graph:
    """Each component is opened once. Where it is met again, its card says "again"."""
    components = mas.definitions()
    below = {name: _callees(oxy) for name, oxy in components.items()}
    used = {callee for name in below for callee in below[name] if callee != name}
    if root is not None:
        starts = [mas[root].name]
    else:  # first those that nobody calls, then whatever only a cycle leads to
        starts = sorted(components, key=lambda name: name in used)
        starts = [name for name in starts if components[name].kind != "llm"] or starts
    cards: list[Card] = []
    opened: set[str] = set()
    for start in starts:
        waiting = [] if start in opened else [(start, 0)]
        while waiting:
            name, depth = waiting.pop()
            if (oxy := components.get(name)) is None:
                cards.append(Card(depth, name, "tool", "not defined yet", marks=("undefined",)))
                continue
            marks = ("again",) if name in opened and below[name] else ("practice",) * oxy.practice
            detail = gist(oxy) if oxy.kind == "llm" else redact(oxy.description) or gist(oxy)
            cards.append(Card(depth, name, oxy.kind, " ".join(detail[:120].split()), marks=marks))
            if name not in opened:
                opened.add(name)
                waiting += [(callee, depth + 1) for callee in reversed(below[name])]
    return Graph("Who may call whom", cards, [card.name for card in cards], mas)
