"""The debugger's Why? panel: what a search can be given, and what it found."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.secrets import redact
from oxynb.datasets.dataset import Item
from oxynb.evolve.blame.inquiry import BUDGET, Inquiry
from oxynb.evolve.blame.job import CONCURRENCY, Job
from oxynb.evolve.blame.passing import Goal, goal_for, known_goal
from oxynb.evolve.blame.saving import Kind
from oxynb.evolve.blame.scene import Scene
from oxynb.evolve.blame.trial import Trial
from oxynb.evolve.blame.verdict import Outcome, Verdict
from oxynb.evolve.judge import judge
from oxynb.llms.others import HumanLLM
from oxynb.records.conversations import as_line
from oxynb.records.node import Node
from oxynb.records.values import excerpt
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.views import saved
from oxynb.views.requests import Payload
from oxynb.views.turns import Side, Taker

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank

RECENT_RUNS, MOST_OFFERED = 300, 10
Test = Literal["known", "contains", "exact", "numeric", "judge", "ends"]


@dataclass
class BlameSettings(Payload):
    """The form, as a person filled it in. `text` is what is expected, or a rubric."""

    test: Test
    text: str = ""
    llm: str | None = None
    against: str | None = None
    allow: list[str] = field(default_factory=list)
    budget: int = BUDGET


def _settings_of(verdict: Verdict) -> BlameSettings:
    """The form as it would have been filled in, for a search that a cell began."""
    against = verdict.against.id if verdict.against else None
    return BlameSettings("known", "", verdict.llm, against, sorted(verdict.allow), verdict.budget)


class Why:
    """The search on one run of one widget. A report's row comes with its `mas` and its `goal`."""

    def __init__(self, verdict: Verdict | None = None) -> None:
        self.verdict = verdict
        self.mas: MAS | None = verdict.mas if verdict else None
        self.goal: Goal | None = verdict.goal if verdict else None
        self.settings = _settings_of(verdict) if verdict else None
        self.given = verdict.against if verdict else None  # its input may differ, so it is kept
        self.job: Job | None = None
        self.saved = ""

    def start(self, mas: MAS, run: Run, settings: BlameSettings, against: Run | None) -> Job:
        if self.job and not self.job.ended.done():
            raise OxyError("A search is under way. Wait for it, or stop it.")
        goal, llm, allow = self._goal(mas, run, settings), settings.llm, settings.allow
        asked = Inquiry(
            mas, run, goal, llm=llm, against=against, allow=allow, budget=settings.budget
        )
        self.verdict, self.settings, self.saved = asked.verdict, settings, ""
        self.job = Job([asked], asked.verdict, CONCURRENCY)
        return self.job.start()

    def _goal(self, mas: MAS, run: Run, settings: BlameSettings) -> Goal:
        test, text = settings.test, settings.text.strip()
        if test == "known":
            return self.goal or goal_for(mas, run, None, None)
        if test == "ends":
            return Goal(Item(run.input), None)
        if not text:
            raise InvalidValue("Type a rubric." if test == "judge" else "Type what you expected.")
        if test == "judge":
            return Goal(Item(run.input), judge(text, llm=settings.llm or DEFAULT_MODEL))
        return goal_for(mas, run, text, test)

    def stop(self) -> None:
        if self.job is not None:
            self.job.stop()

    def save(self, kind: Kind) -> None:
        if self.verdict is None:
            raise OxyError("There is no verdict to save. Search again.")
        samples = self.verdict.save(kind)
        names = " and ".join(dict.fromkeys(sample.name for sample in samples))
        if all(each.model_labelled and each.status == "annotated" for each in samples):
            self.saved = f"Saved as a {kind} for {names}. It waits in the bank's Review tab."
        else:
            self.saved = f"A person has already judged this call of {names}, and that stands."


class TrialRow(Payload):
    def __init__(self, trial: Trial) -> None:
        run = trial.run
        self.run: str = run.id
        self.purpose: str = trial.purpose
        self.passed: bool | None = trial.passed
        self.result: str = _result(run.nodes[0]) if trial.passed is not None else ""
        self.simulated: bool = any(node.simulated for node in trial.held_back)


class BlamedCall(Payload):
    def __init__(self, verdict: Verdict, wrong: Node, right: Node) -> None:
        assert verdict.fork is not None
        self.number: int = wrong.number
        self.did: Side = Side(verdict.run, wrong, [wrong], right)
        self.works: Side = Side(verdict.fork, right, [], wrong)


class VerdictDetail(Payload):
    def __init__(self, verdict: Verdict) -> None:
        has_ended = verdict.outcome != "searching"
        pairs = zip(verdict.nodes, verdict.mended, strict=True) if has_ended else ()
        self.outcome: Outcome = verdict.outcome
        self.headline: str = verdict.headline
        self.reasons: str = verdict.reasons if has_ended else ""
        self.notes: list[str] = list(verdict.notes)
        self.goal: str = str(verdict.goal)
        self.spent: str = verdict.spent
        self.fork: str | None = verdict.fork.id if verdict.fork else None
        self.calls: list[BlamedCall] = [BlamedCall(verdict, *pair) for pair in pairs]
        self.trials: list[TrialRow] = [*map(TrialRow, list(verdict.evidence))]


@dataclass
class OtherRun(Payload):
    id: str
    output: str


class BlameChoices(Payload):
    """`known` describes a test that needs no typing. `guarded` may not run unless allowed."""

    def __init__(self, why: Why, mas: MAS, run: Run, bank: Bank | None) -> None:
        known = why.goal
        with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
            known = known or known_goal(mas, run)
        is_usable = known is not None and (known.scorer is not None or known is why.goal)
        models = [oxy for oxy in mas if oxy.kind == "llm" and not isinstance(oxy, HumanLLM)]
        used = {node.name for node in run.nodes}
        unused = (oxy.name for oxy in models if oxy.name not in used and not oxy.practice)
        test: Test = "known" if is_usable else "contains" if run.status == "done" else "ends"
        self.known: str = str(known) if is_usable else ""
        self.models: list[Taker] = [*map(Taker, models)]
        self.runs: list[OtherRun] = _with_the_same_input(run, bank)
        if (given := why.given) and all(each.id != given.id for each in self.runs):
            self.runs.insert(0, OtherRun(given.id, excerpt(given.summary()["output"], 60)))
        self.guarded: list[str] = Scene(mas, run, (), None).guarded()
        self.settings: BlameSettings = why.settings or BlameSettings(test, llm=next(unused, None))


class WhyDetail(Payload):
    def __init__(self, why: Why, *, has_bank: bool) -> None:
        ended = why.job.ended if why.job else None
        error = ended.exception() if ended and ended.done() else None
        self.verdict: VerdictDetail | None = VerdictDetail(why.verdict) if why.verdict else None
        self.error: str = "" if error is None else redact(str(error))
        self.can_save: bool = has_bank
        self.saved: str = why.saved


def _with_the_same_input(run: Run, bank: Bank | None) -> list[OtherRun]:
    own, found = run.summary(), dict[str, str]()
    with contextlib.suppress(OxyError):
        for other in bank.runs(RECENT_RUNS, name=run.name, status="done") if bank else ():
            said = other.summary()
            if said["input"] == own["input"] and said["output"] != own["output"]:
                found.setdefault(said["output"], other.id)
    return [OtherRun(key, excerpt(output, 60)) for output, key in found.items()][:MOST_OFFERED]


def _result(node: Node) -> str:
    return excerpt(node.error or as_line(node.output), 200)


def saved_verdict(verdict: Verdict) -> saved.Bundle:
    said = [verdict.reasons, *verdict.notes, f"{verdict.goal} {verdict.spent}"]
    pairs = zip(verdict.nodes, verdict.mended, strict=True)
    lines = [[wrong.number, _result(wrong), _result(right)] for wrong, right in pairs]
    sides = saved.table(["Node", "What it gave", "What works"], lines)
    head = saved.heading(verdict.headline, *filter(None, said))
    return saved.joined(head, sides, plain=repr(verdict))
