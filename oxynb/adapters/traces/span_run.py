"""A trace's spans as a run, in whatever order they came, and whichever are missing."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from oxynb.adapters.traces.fields import add_fields
from oxynb.adapters.traces.messages import answer_in, request_in
from oxynb.adapters.traces.report import Imported
from oxynb.adapters.traces.spans import Span
from oxynb.adapters.traces.tool_spans import with_tool_calls
from oxynb.adapters.traces.tree import DEEPEST, ImportedRun, assemble, new_node
from oxynb.base.errors import InvalidValue
from oxynb.base.files import listed
from oxynb.records.messages import LLMRequest, Reply
from oxynb.records.node import Node
from oxynb.records.trace import calls_of

INCOMPLETE = "incomplete"  # the tag of a run in which a span lacks its parent

_CALLS = ("llm", "tool", "agent")


def run_of_spans(
    run_id: str, spans: Sequence[Span], name: str | None, score: str | None, report: Imported
) -> ImportedRun:
    """`name` is for a root that has to be made up. The spans are left as they are."""
    spans = sorted(spans, key=lambda span: (span.node.started, span.node.ended, span.id))
    tree = _Tree([dataclasses.replace(s, node=dataclasses.replace(s.node)) for s in spans])
    tree.drop_echoes()
    tops, is_own = tree.link(), spans[0].is_own
    fields = {key: value for top in reversed(tops) for key, value in tree.spans[top].fields.items()}
    if len(tops) == 1 and (is_own or tops[0].kind not in ("llm", "tool")):
        root = tops[0]
    else:
        root = tree.root_over(tops, name or str(fields.get("service.name", "trace")))
    if not is_own:
        root.kind = "agent"
        tree.unwrap(root)
        tree.fill_in(root)
    run = assemble(run_id, root, tree.children)
    add_fields(run, fields, score, report)
    run.tags += [INCOMPLETE] * any(tree.spans[top].parent for top in tops)
    run.session = next((span.session for span in spans if span.session), run.session)
    for key in {key for span in spans for key in span.fields} - fields.keys():
        report.leave_out(key)
    return run


class _Tree:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = {span.node: span for span in spans}
        self._names = {span.node.name for span in spans}
        self.children = defaultdict[Node, list[Node]](list)

    def drop_echoes(self) -> None:
        """A framework's instrumentor and its client's may each make a span of one call, apart."""
        parents, going = {span.parent for span in self.spans.values()}, list[Span]()
        for span in [span for span in self.spans.values() if span.node.kind == "llm"]:
            going = [each for each in going if (each.node.ended or 0) >= span.node.started]
            outer = next((each for each in going if _is_echo(span, each)), None)
            if outer is None or span.id in parents:
                going.append(span)
                continue
            going.remove(outer)
            del self.spans[span.node]
            outer.node.usage = outer.node.usage or span.node.usage
            outer.node.notes += (f"Its second span, by {span.scope}, is left out.",)

    def link(self) -> list[Node]:
        """Put each node under its parent's. Returns those that are under none."""
        by_id = {span.id: span for span in self.spans.values()}
        parents = {span.id: span.parent for span in by_id.values()}
        depths: dict[str, int] = {}
        for start in reversed(by_id):  # so that a cycle is cut above an early span
            at, path = start, dict[str, None]()
            while at in by_id and at not in depths and at not in path:
                path[at], at = None, parents[at]
            if at in path:
                cut = next(reversed(path))
                by_id[cut].node.notes += ("Its span's parents lead back to itself.",)
                parents[cut] = ""
            for each in reversed(path):
                depths[each] = depths.get(parents[each], -1) + 1
        if max(depths.values()) > DEEPEST:
            raise InvalidValue(f"Its spans are nested over {DEEPEST} deep, which is the limit.")
        tops = []
        for span in by_id.values():
            if parent := by_id.get(parents[span.id]):
                self.children[parent.node].append(span.node)
                continue
            tops.append(span.node)
            if parents[span.id]:
                span.node.notes += (f"Its parent span, {span.parent}, is missing.",)
        return tops

    def root_over(self, tops: list[Node], name: str) -> Node:
        root = new_node(name, "agent", None, None, min(top.started for top in tops))
        last = max(tops, key=lambda top: top.ended or 0)
        root.ended, root.status, root.error = last.ended, last.status, last.error
        root.notes = ("No span stands for the whole run, so this node was added.",)
        self.children[root] = tops
        return root

    def unwrap(self, node: Node) -> None:
        """Leave out what only wraps a call, so that an agent's turns are directly under it."""
        children, left_out = list[Node](), Counter[str]()
        for child in self.children[node]:
            self.unwrap(child)
            if node.kind == child.kind == "llm":  # a framework's span, around its client's
                node.usage = node.usage or child.usage
            elif not self._only_wraps(child):
                children.append(child)
                continue
            children += self.children.pop(child)
            left_out[child.name] += 1
        self.children[node] = sorted(children, key=lambda child: child.started)
        if left_out:
            names = [name + f" ×{count}" * (count > 1) for name, count in left_out.items()]
            node.notes += (f"Spans that only wrap a call are left out: {listed(names)}.",)

    def _only_wraps(self, node: Node) -> bool:
        """As one step of a framework's loop does. With several turns, it is an agent."""
        kinds = [child.kind for child in self.children[node]]
        has_own_error = node.error and not any(child.error for child in self.children[node])
        is_a_step = any(kind in _CALLS for kind in kinds) and kinds.count("llm") < 2
        return node.kind == "chain" and is_a_step and not has_own_error

    def fill_in(self, node: Node) -> None:
        """Work out from the calls below it what its own span does not say."""
        children = self.children[node]
        for child in children:
            self.fill_in(child)
        self.children[node] = with_tool_calls(
            [self.spans[child] for child in children], self._names
        )
        if node.kind in ("chain", ""):
            node.kind = "agent" if any(child.kind == "llm" for child in children) else "flow"
        speakers = [each for each in children if each.kind == "llm"]
        speakers = speakers or [c for c in children if c.kind != "tool" and c.input is not None]
        if speakers and node.kind not in ("llm", "tool"):
            asked, said = speakers[0].input, speakers[-1].output
            if _says_little(node.input):
                node.input = request_in(asked.messages) if type(asked) is LLMRequest else asked
            if _says_little(node.output) and node.status == "done":
                node.output = answer_in(said) if type(said) is Reply else said


def _is_echo(inner: Span, outer: Span) -> bool:
    first, second = inner.node, outer.node
    is_within = (first.ended or 0) <= (second.ended or 0) and inner.parent != outer.id
    is_same = first.output == second.output and calls_of(first) == calls_of(second)
    return inner.scope != outer.scope and is_within and is_same


def _says_little(value: Any) -> bool:
    """Nothing, or a graph's whole state, whose messages are in the model's calls too."""
    return value is None or (isinstance(value, dict) and "messages" in value)
