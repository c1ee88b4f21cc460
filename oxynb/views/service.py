"""What a widget can ask of Python. Each request is one call of the public API."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from oxynb.adapters.cell import WatchedCell
from oxynb.agents.steps.board import Board
from oxynb.base import threads
from oxynb.base.errors import InvalidValue, NotFound, OxyError
from oxynb.evolve.blame.saving import Kind
from oxynb.evolve.trying import start_turn
from oxynb.records.node import ACTIVE, Node
from oxynb.records.values import excerpt
from oxynb.runtime.debug.breakpoints import Breakpoint
from oxynb.runtime.fork.plan import Plan
from oxynb.runtime.live import LIVE_RUNS
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.run import Run
from oxynb.views import editors, ratings, reports, rows, saved
from oxynb.views.blame import BlameChoices, BlameSettings, Why, WhyDetail
from oxynb.views.board import BoardData
from oxynb.views.bundles import static_file
from oxynb.views.comparison import Comparison, compare_runs
from oxynb.views.inspector import NodeDetail, definition_of
from oxynb.views.requests import Json, Payload, request
from oxynb.views.turns import NO_SYSTEM, TurnDetail
from oxynb.views.watch import Update, Watch

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank
    from oxynb.labelling.records import Preference

MOST_ENDED_RUNS = 50
MOST_LISTED = 8


class Branch(rows.RunRow):
    def __init__(self, run: Run, verdicts: Iterable[Preference]) -> None:
        super().__init__(run)
        self.parent: str | None = run.forked_from
        self.better_than: list[str] = [said.worse for said in verdicts if said.better == run.id]


@dataclass
class RepeatedTools(Payload):
    calls: list[str]
    more: int


class Service:
    script = "widget"  # the bundle that draws it

    def __init__(self, mas: MAS | None, bank: Any = None) -> None:
        self.mas = mas
        self.bank = cast("Bank | None", bank)
        self.push: Callable[[Update], None] = lambda update: None
        self.redraw: Callable[[], None] = lambda: None  # call it when `picture` may have changed
        self.on_show: Run | None = None  # the run that a person opened last
        self.own_runs: list[Run] = []  # begun by its cell or its buttons, and stopped with it
        self.whys: dict[str, Why] = {}  # by run
        self.notebook_mas: Callable[[], MAS | None] = lambda: None
        self._watches: dict[str, Watch] = {}

    def picture(self) -> saved.Bundle:
        """What a saved notebook shows in its place."""
        raise NotImplementedError

    def adopt(self, run: Run) -> str:
        self.own_runs = [*(each for each in self.own_runs if each.status in ACTIVE), run]
        self.watch(run)
        self.redraw()
        return run.id

    def watch(self, run: Run) -> Watch:
        if run.id not in self._watches:
            self._watches[run.id] = Watch(
                run, self.mas, lambda news: self.push(news), lambda: self.redraw()
            )
        return self._watches[run.id]

    def watched(self) -> list[Run]:
        return [watch.run for watch in list(self._watches.values())]

    def stop_searches(self) -> None:
        for why in self.whys.values():
            why.stop()

    def close(self) -> None:
        self.stop_searches()
        for watch in self._watches.values():
            watch.close()
        self._watches.clear()

    def _watch(self, run_id: str) -> Watch:
        if run_id in self._watches:
            return self._watches[run_id]
        loaded = [key for key, watch in self._watches.items() if watch.run.mas is None]
        for key in loaded[:-MOST_ENDED_RUNS]:
            del self._watches[key]
        verdicts = [why.verdict for why in self.whys.values() if why.verdict]
        blamed = (run for verdict in verdicts for run in (verdict.run, *verdict.trials))
        found = next((run for run in blamed if run.id == run_id), None)
        return self.watch(found or LIVE_RUNS.get(run_id) or self._bank().load(run_id))

    def _run(self, run_id: str) -> Run:
        return self._watch(run_id).run

    def _bank(self) -> Bank:
        if self.bank is None:
            raise OxyError("This run is in no bank. Give its MAS one, or leave out --no-bank.")
        return self.bank

    def _system(self, run: Run) -> MAS:
        mas = run.mas or self.mas
        if mas is None:
            raise OxyError("To fork this run, first run the cells that define its components.")
        return mas

    def _component(self, run: Run, node: Node) -> Oxy | None:
        if (execution := run.execution) and (pause := execution.debugger.pauses.get(node.number)):
            return pause.frame.oxy
        mas = run.mas or self.mas
        return None if mas is None else definition_of(node, run, mas)

    # Looking.

    @request
    def changes(self, run: str, since: int) -> Update:
        watch = self._watch(run)
        if watch.run.status in ACTIVE and watch.run.mas is None:  # it runs in another process
            watch.run, since = self._bank().load(run), 0
        update = watch.changes(since)
        update.run.has_verdict = run in self.whys and self.whys[run].verdict is not None
        return update

    @request
    def node(self, run: str, number: int) -> NodeDetail:
        shown = self._run(run)
        node = shown.node(number)
        return NodeDetail(shown, node, self._component(shown, node))

    @request
    def opened(self, run: str) -> None:
        self.on_show = self._run(run)
        self.redraw()

    @request
    def totals(self, run: str) -> list[reports.Total]:
        return reports.totals(self._run(run))

    @request
    def conversation(self, run: str) -> reports.Transcript:
        shown = self._run(run)
        root = self._component(shown, shown.nodes[0]) if shown.nodes else None
        return reports.Transcript(shown, given_code=isinstance(root, WatchedCell))

    @request
    def board(self, run: str, number: int | None) -> BoardData:
        return BoardData(self._run(run), number)

    @request
    def debugger(self) -> str:
        """Its script. Other widgets ask when a run is first opened, and so stay small."""
        return static_file("widget.js")

    # Control.

    @request
    def pause(self, run: str) -> None:
        self._run(run).pause()

    @request
    def cancel(self, run: str) -> None:
        self._run(run).cancel()

    @request
    def resume(self, run: str, number: int | None, how: str, edit: Json) -> None:
        shown = self._run(run)
        values = self._values(shown, number, edit)
        if how == "continue":
            shown.resume(node=number, **values)
        elif how == "reject":
            shown.reject(values.get("error", ""), node=number)
        elif how == "retry":
            shown.retry(node=number, **values)
        else:
            shown.step(cast(Any, how), node=number, **values)

    def _values(self, run: Run, number: int | None, edit: Json) -> Json:
        return {
            what: held if what == "error" else editors.value_of(held, run.node(number or 0))
            for what, held in edit.items()
        }

    @request
    def set_scope(self, run: str, number: int, scope: str, text: str) -> None:
        values = editors.parse_json(text, f"The {scope} scope")
        self._run(run).set_scope(scope, values, node=number)

    @request
    def set_breakpoint(self, run: str, spec: str, on: bool) -> list[str]:
        watch = self._watch(run)
        points: list[str | Breakpoint] = [p for p in watch.breakpoints if str(p) != spec]
        points += [spec] if on else []
        if watch.run.status in ACTIVE:
            watch.run.breakpoints = points
        else:
            definitions = self._system(watch.run).definitions()
            watch.fork_breakpoints = definitions.breakpoints(watch.run.name, points)
        return [str(point) for point in watch.breakpoints]

    @request
    def edit_board(self, run: str, number: int, what: str, details: Json) -> Any:
        if what not in ("send", "insert", "edit", "move", "delete"):
            raise InvalidValue(f"A board has no edit {what!r}. Reload the page.")
        return getattr(Board(self._run(run), number), what)(**details)

    # Branches.

    @request
    def fork(self, run: str, number: int | None, edit: Json) -> str:
        watch = self._watch(run)
        values = self._values(watch.run, number, edit)
        mas = self._system(watch.run)
        branch = mas.fork(watch.run, number, breakpoints=watch.fork_breakpoints, **values)
        self.on_show = branch
        return self.adopt(branch)

    @request
    def run_again(self, run: str, number: int) -> RepeatedTools:
        """The tools with effects that a fork at this node would not reuse."""
        shown = self._run(run)
        plan = Plan(shown.nodes, shown.node(number))
        tools = [
            tool
            for tool in plan.run_again()
            if tool.number != number and not getattr(self._component(shown, tool), "repeatable", 0)
        ]
        calls = [f"{t.name}({excerpt(rows.arguments(t.input), 80)})" for t in tools[:MOST_LISTED]]
        return RepeatedTools(calls, len(tools) - len(calls))

    @request
    def branches(self, run: str) -> list[Branch]:
        shown = self._run(run)
        family: dict[str, Run] = {}
        verdicts: dict[frozenset[str], Preference] = {}  # the latest on each pair
        if self.bank is not None:
            with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
                family = {each.id: each for each in self.bank.branches(shown)}
                said = (
                    verdict for run in family.values() for verdict in self.bank.preferences(run)
                )
                verdicts = {frozenset((each.better, each.worse)): each for each in said}
        family |= {each.id: each for each in self.watched() if each.family == shown.family}
        oldest_first = sorted(family.values(), key=lambda each: each.started)
        return [Branch(each, verdicts.values()) for each in oldest_first]

    @request
    def compare(self, left: str, right: str) -> Comparison:
        comparison = compare_runs(self._run(left), self._run(right))
        if self.bank is not None:
            comparison.can_prefer = True
            for preference in self.bank.preferences(self._run(left)):
                if right in (preference.better, preference.worse):
                    comparison.better = preference.better
        return comparison

    @request
    def prefer(self, better: str, worse: str) -> None:
        self._bank().prefer(better, worse)

    # A model's turn, with a live agent.

    @request
    def turn(self, run: str, number: int) -> TurnDetail:
        watch = self._watch(run)
        shown, tried = watch.run, watch.tries.get(number)
        return TurnDetail(shown, shown.node(number), tried, shown.mas or self.mas, self.bank)

    @request
    def try_turn(self, run: str, number: int, name: str, keep_prompt: bool) -> None:
        watch = self._watch(run)
        if (mas := watch.run.mas or self.mas) is None:
            raise OxyError(NO_SYSTEM)
        if (last := watch.tries.get(number)) and last.run.status in ACTIVE:
            raise OxyError(f"{last.run.name!r} is still on this turn. Wait for it, or stop it.")
        tried = start_turn(mas, watch.run, number, name, keep_prompt=keep_prompt)
        watch.tries.pop(number, None)
        watch.tries[number] = tried
        self.adopt(tried.run)

    @request
    def add_turn(
        self, run: str, number: int, dataset: str, answered_by: str | None, keep_prompt: bool
    ) -> str:
        """It expects the reply of the run `answered_by`, or else the recorded one."""
        node, name = self._run(run).node(number), dataset.strip()
        expected = self._run(answered_by).output if answered_by else None
        data = self._bank().add_turns(name, node, expected=expected, keep_prompt=keep_prompt)
        whose = "live" if answered_by else "recorded"
        count = f"{len(data):,} item{'s' * (len(data) != 1)}"
        return f"{data} has {count}, and expects the {whose} reply at this turn."

    # Why a run went wrong.

    def _why(self, run: str) -> Why:
        return self.whys.setdefault(run, Why())

    def _system_to_blame(self, run: Run) -> MAS:
        """A report keeps its system as it was, but a model defined since is offered too."""
        mas = (self._why(run.id).mas or self._system(run)).on_trial({})
        mas.add(*(o for o in self.notebook_mas() or () if o.kind == "llm" and o.name not in mas))
        return mas

    @request
    def blame_choices(self, run: str) -> BlameChoices:
        shown = self._run(run)
        return BlameChoices(self._why(run), self._system_to_blame(shown), shown, self.bank)

    @request
    def blame(self, run: str, settings: Json) -> None:
        shown, chosen = self._run(run), BlameSettings(**settings)
        against = self._why(run).given
        if against is None or against.id != chosen.against:
            against = self._run(chosen.against) if chosen.against else None
        job = self._why(run).start(self._system_to_blame(shown), shown, chosen, against)
        job.ended.add_done_callback(lambda _: threads.submit(self.redraw))

    @request
    def why(self, run: str) -> WhyDetail:
        return WhyDetail(self._why(run), has_bank=self.bank is not None)

    @request
    def stop_blame(self, run: str) -> None:
        self._why(run).stop()

    @request
    def save_verdict(self, run: str, kind: Kind) -> None:
        self._why(run).save(kind)

    # The bank.

    @request
    def rating(self, run: str) -> ratings.Rating | None:
        """None if the run is in no bank."""
        shown = self._run(run)
        is_unstored = self.bank is None or (shown.mas is not None and shown.bank is None)
        return None if is_unstored else ratings.standing(self._bank(), shown)

    @request
    def annotate(self, run: str, score: float | None, correction: str | None, seen: str) -> None:
        try:
            ratings.save(self._bank(), self._run(run), score, correction, seen)
        except NotFound:
            raise OxyError(
                "This run is not in the bank, so it cannot be rated. It was deleted, or not saved."
            ) from None

    @request
    def enqueue(self, run: str, number: int) -> str:
        return self._bank().samples.add(run, number).status
