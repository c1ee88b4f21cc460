"""The scorers that ship with oxynb, as `oxynb.scorers`. Those with no settings go by name too."""

from __future__ import annotations

import contextlib
import math
import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.datasets.table import column_key
from oxynb.datasets.turns import is_turn
from oxynb.evolve.first_reply import same_calls
from oxynb.evolve.judge import judge
from oxynb.evolve.numbers import as_number, last_number
from oxynb.evolve.scoring import Case, Score, Scorer, checked, from_function
from oxynb.records.conversations import as_line
from oxynb.records.for_model import uncut_text
from oxynb.records.messages import calls_by
from oxynb.records.retrieval import CITATION
from oxynb.records.snapshots import snapshot
from oxynb.records.trace import Trace, uncited
from oxynb.records.values import json_in, plain

__all__ = ["contains", "exact", "gaia", "json_fields", "judge", "numeric", "regex", "tool_path"]

Scoring = Scorer | str | Callable[..., Any]

_CITATION = re.compile(f" ?{CITATION}")
_FINAL = re.compile(r"final answer:", re.IGNORECASE)


def _rule(name: str, test: Callable[[Case], Any], *settings: Any, needs: bool = True) -> Scorer:
    async def score(case: Case) -> Score:
        return checked(test(case))

    return Scorer(name, score, [name, *settings], needs)


def text_of(value: Any) -> str:
    """A table's cell holds 5 and true where a component gives 5.0 and True."""
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    text = as_line(value) if calls_by(value) else uncut_text(value)
    return (text if (bare := uncited(text)) == text else _CITATION.sub("", bare)).strip()


def label_of(value: Any) -> str:
    """A spreadsheet writes TRUE, Python True and JSON true."""
    text = text_of(value)
    return text.lower() if text.lower() in ("true", "false") else text


def _as_data(value: Any) -> Any:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return json_in(value)
        return value
    return plain(snapshot(value, mask=False))


def _same(output: Any, expected: Any) -> bool:
    if calls_by(output) or calls_by(expected):
        return same_calls(output, expected)
    if isinstance(_as_data(expected), (dict, list)):
        return bool(_as_data(output) == _as_data(expected))
    if type(output) in (int, float):
        is_formatted = re.search("[,%]", text := text_of(expected))  # but 007 is a code, not 7
        if is_formatted and (readings := as_number(text)):
            return any(math.isclose(output, each, rel_tol=1e-12) for each in readings)
        return bool(output == _as_data(expected))
    return label_of(output) == label_of(expected)


def exact() -> Scorer:
    """The output equals the expected text (ignoring space around it), data or tool calls."""
    return _rule("exact", lambda case: _same(case.output, case.item.expected))


def contains() -> Scorer:
    """The expected text occurs in the output, in any case, and not inside a longer word."""

    def test(case: Case) -> bool:
        wanted = re.escape(text_of(case.item.expected).casefold())
        whole = rf"(?:(?<![a-z\d])|(?![a-z\d])){wanted}(?:(?![a-z\d])|(?<![a-z\d]))"
        return re.search(whole, text_of(case.output).casefold()) is not None

    return _rule("contains", test)


def numeric(tolerance: float = 0.0) -> Scorer:
    """The last number in the output is within `tolerance` of the one expected."""

    def test(case: Case) -> Any:
        found, wanted = (last_number(text_of(v)) for v in (case.output, case.item.expected))
        if not wanted:
            raise InvalidValue(f"The expected {text_of(case.item.expected)!r} is not a number.")
        if not found:
            return False, "It holds no number."
        if len(found) == len(wanted):  # two percentages are compared as they are written
            found, wanted = found[:1], wanted[:1]
        # A tolerance is in the unit of what is expected, so 0.5 is tried as 50% too.
        scaled = [found[0], found[0] * 100] if len(wanted) > 1 else found
        if any(math.isclose(n, wanted[0], rel_tol=1e-9, abs_tol=tolerance + 1e-12) for n in scaled):
            return True
        return False, f"Read as {found[0]:.15g}, where {wanted[0]:.15g} is expected."

    return _rule("numeric", test, tolerance)


def regex(pattern: str | None = None) -> Scorer:
    """The output matches `pattern`. With no pattern, the expected value is used as the pattern.

    If `pattern` has a group, the text that the group captures must equal the expected value.
    """

    def compiled(text: str) -> re.Pattern[str]:
        try:
            return re.compile(text)
        except re.error as error:
            raise InvalidValue(f"{text!r} is not a regular expression: {error}.") from None

    fixed = None if pattern is None else compiled(pattern)

    def test(case: Case) -> bool:
        found = (fixed or compiled(text_of(case.item.expected))).search(text_of(case.output))
        if found and fixed and fixed.groups and case.item.expected is not None:
            return _same(found[1], case.item.expected)
        return found is not None

    return _rule("regex", test, pattern, needs=pattern is None)


def json_fields(*names: str) -> Scorer:
    """The share of the expected object's fields, or of `names`, that the output has right."""

    def test(case: Case) -> Any:
        found, wanted = _as_data(case.output), _as_data(case.item.expected)
        if not isinstance(wanted, Mapping) or not wanted or not wanted.keys() >= {*names}:
            raise InvalidValue(f"{text_of(wanted)!r} is not an object with the fields to compare.")
        found = found if isinstance(found, Mapping) else {}
        wrong = [k for k in names or wanted if k not in found or not _same(found[k], wanted[k])]
        return 1 - len(wrong) / len(names or wanted), f"Wrong: {', '.join(wrong)}." * bool(wrong)

    return _rule("json_fields", test, *names)


def _quasi_equal(answer: str, truth: str, *, punctuation: bool) -> bool:
    try:
        number = float(truth)
    except ValueError:
        dropped = dict.fromkeys(map(ord, "" if punctuation else string.punctuation))
        left, right = ("".join(each.split()).lower().translate(dropped) for each in (answer, truth))
        return left == right
    try:
        return float(re.sub("[$%,]", "", answer)) == number
    except ValueError:
        return False


def gaia() -> Scorer:
    """GAIA's quasi-exact match of a number, a text or a list, after any "FINAL ANSWER:"."""

    def test(case: Case) -> bool:
        answer, truth = _FINAL.split(text_of(case.output))[-1], text_of(case.item.expected)
        if not re.search("[,;]", truth):
            return _quasi_equal(answer, truth, punctuation=False)
        given, wanted = re.split("[,;]", answer), re.split("[,;]", truth)
        pairs = zip(given, wanted, strict=False)
        return len(given) == len(wanted) and all(_quasi_equal(*p, punctuation=True) for p in pairs)

    return _rule("gaia", test)


def tool_path(column: str | None = None, *, others: bool = False) -> Scorer:
    """The run called exactly the expected tools and agents, in order, as in "search > add".

    `column` names the column with that path, by default the expected column. `others` allows other
    calls in between.
    """

    def test(case: Case) -> Any:
        wanted = _as_data(case.item.extra.get(column_key(column)) if column else case.item.expected)
        is_one_turn = is_turn(case.item.input, case.item.expected)
        if is_one_turn and not column:
            wanted = [call.name for call in calls_by(case.item.expected)]
        elif not isinstance(wanted, list):
            wanted = re.findall(r"[^\s,>;]+", str(wanted or "").replace("->", ">"))
        trace = Trace(case.run)
        called = [
            node.name
            for node in sorted(trace.below(case.node), key=lambda node: node.number)
            if node.kind not in ("llm", "step")
            and not node.name.startswith(f"{trace.nodes[node.parent_number or 0].name}.")
        ]
        if is_one_turn:  # whose calls are asked for, and never made
            called = [call.name for call in calls_by(case.output)]
        rest = iter(called)
        right = all(name in rest for name in wanted) if others else called == wanted
        return right, f"It called {' > '.join(called) or 'nothing'}."

    return _rule("tool_path", test, column, others, needs=False)


_PLAIN: dict[str, Callable[[], Scorer]] = {
    make.__name__: make for make in (exact, contains, numeric, regex, json_fields, gaia, tool_path)
}


def as_scorer(scorer: Scoring) -> Scorer:
    if isinstance(scorer, Scorer):
        return scorer
    if isinstance(scorer, str):
        name = {"json": "json_fields"}.get(scorer, scorer.replace("-", "_"))
        if name == "judge":
            raise InvalidValue('A judge needs a rubric: scorers.judge("…"), or --judge "…".')
        if name not in _PLAIN:
            hint = did_you_mean(name, _PLAIN) or f" There are {', '.join(_PLAIN)}."
            raise InvalidValue(f"There is no scorer {scorer!r}.{hint}")
        return _PLAIN[name]()
    if not callable(scorer):
        raise InvalidValue(f"A scorer is a name or a function, not {scorer!r}.")
    return scorer() if scorer in _PLAIN.values() else from_function(scorer)


def as_scorers(given: Scoring | Sequence[Scoring]) -> list[Scorer]:
    """Each under a name of its own."""
    found: dict[str, Scorer] = {}
    for each in given if isinstance(given, (list, tuple)) and given else [given]:
        scorer = as_scorer(each)  # type: ignore[arg-type]
        name = f"{scorer.name}_{len(found) + 1}" if scorer.name in found else scorer.name
        found[name] = replace(scorer, name=name)
    return list(found.values())


def scorers_named(
    names: Sequence[str], variables: Mapping[str, Any], judges: Sequence[Scorer]
) -> list[Scorer]:
    """For the flags --scorer and --judge. A name may be that of the user's own function."""
    own = {name: variables.get(name) for name in names}
    named = [v if callable(v) or isinstance(v, Scorer) else name for name, v in own.items()]
    return as_scorers([*named, *judges] or "exact")
