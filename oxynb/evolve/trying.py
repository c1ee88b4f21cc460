"""A recorded turn of a model, given again to a live agent or model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from oxynb.base import registry, threads
from oxynb.base.errors import InvalidValue
from oxynb.datasets.turns import request_of
from oxynb.evolve.first_reply import check_takes_turns, same_calls, until_first_reply
from oxynb.records.conversations import as_line, is_instruction, portable
from oxynb.records.messages import LLMRequest, calls_by
from oxynb.records.node import ACTIVE, Node
from oxynb.records.run import NodeRef
from oxynb.records.values import as_text
from oxynb.runtime.mas import MAS, cancelled_on_interrupt
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.run import Run
from oxynb.store.tagging import EVALUATION, tagged


@dataclass(frozen=True, eq=False, repr=False)
class TriedTurn(registry.HasView):
    """The result of `try_turn`. Display it to see both replies side by side.

    `recorded` is the node of the run `original`, and `run` is the live run that took the same turn.
    `notes` say how the two requests differed.
    """

    original: Run
    recorded: Node
    run: Run
    keep_prompt: bool
    notes: list[str]

    @property
    def reply(self) -> Any:
        """The live reply, with any `tool_calls`. Raises `RunError` if there is none."""
        return self.run.output

    @property
    def same(self) -> bool:
        """Whether both ask for the same tool calls, or else give the same text."""
        if self.run.status != "done" or self.recorded.status != "done":
            return False
        then, now = self.recorded.output, self.run.nodes[0].output
        if calls_by(then) or calls_by(now):
            return same_calls(then, now)
        return as_text(then).strip() == as_text(now).strip()

    @property
    def verdict(self) -> str:
        """How the two replies differ, in a sentence."""
        run = self.run
        if run.status in ACTIVE:
            return f"{run.name!r} has not replied yet."
        if run.status != "done":
            return run.explain(run.error) if run.error else f"{run.name!r} was stopped."
        if self.recorded.status != "done":
            return "The recorded turn has no reply to compare with."
        outputs = self.recorded.output, run.nodes[0].output
        then, now = (", ".join(sorted(call.name for call in calls_by(each))) for each in outputs)
        if then != now:
            did, does = (f"calls {names}" if names else "answers" for names in (then, now))
            return f"The recorded model {did}, and the live one {does}."
        if then:
            return f"Both call {then}, with {'the same' if self.same else 'different'} arguments."
        return f"Both answer, in {'the same' if self.same else 'different'} words."

    def __repr__(self) -> str:
        sides = {"Recorded": self.recorded, "Live": next(iter(self.run.nodes), None)}
        said = [
            f"{side}, {node.name}: {as_line(node.output)}"
            for side, node in sides.items()
            if node and node.status == "done"
        ]
        return "\n".join([self.verdict, *said, *self.notes])

    def _ipython_display_(self) -> None:
        registry.find("turn view")(self)


def try_turn(
    mas: MAS, run: Run, node: NodeRef, name: str, *, keep_prompt: bool = False
) -> TriedTurn:
    """Send a recorded turn's conversation to the agent or model `name` of `mas`, for a new reply.

    The turn is the model call `node` of `run`. Only the first reply is requested, so the tools that
    it asks for do not run. A model gets the recorded system prompt and tools. An agent uses its
    own, and with `keep_prompt` it gets the recorded prompt too.
    """
    threads.refuse_on_loop("try_turn", "a plain `def`, which runs in a thread")
    tried = start_turn(mas, run, node, name, keep_prompt=keep_prompt)
    with cancelled_on_interrupt(tried.run):
        tried.run.wait()
    return tried


def start_turn(mas: MAS, run: Run, node: NodeRef, name: str, *, keep_prompt: bool) -> TriedTurn:
    """`try_turn`, without the wait."""
    if not isinstance(run, Run):
        raise InvalidValue(f"try_turn takes a Run, not {run!r}. bank.load(id) gives a stored one.")
    recorded, oxy = run.node(node), mas[name]
    request = request_of(recorded)
    check_takes_turns(oxy)
    if oxy.kind == "llm":  # without the settings, which were for another model
        input: Any = LLMRequest(request.messages, request.tools, request.output_schema)
        notes = _notes_for_a_model(request, run)
    else:
        try:
            input = portable(request.messages, keep_prompt=keep_prompt)
        except InvalidValue as error:
            raise InvalidValue(f"An agent cannot take this turn. {error} Try a model.") from None
        notes = _notes_for_an_agent(mas, oxy, recorded, keep_prompt)
    aspects = until_first_reply(
        mas, f"It takes the turn of node {recorded.number} of run {run.id[:8]}."
    )
    with tagged(EVALUATION):  # so that no rule collects or rewards half a run
        live = mas.start(name, input, isolated=True, attended=False, aspects=aspects)
    return TriedTurn(run, recorded, live, keep_prompt, notes)


def _notes_for_a_model(request: LLMRequest, run: Run) -> list[str]:
    if request.tools or not any(calls_by(node.output) for node in run.nodes if node.kind == "llm"):
        return []
    return ["No tools were recorded for this turn, so it had none to call. An agent has its own."]


def _notes_for_an_agent(mas: MAS, agent: Oxy, recorded: Node, keep_prompt: bool) -> list[str]:
    notes = []
    if any(map(is_instruction, recorded.input.messages)):
        fate = "given to it besides its own" if keep_prompt else "left out, so it had only its own"
        notes.append(f"The recorded system prompt was {fate}.")
    if agent.calls_any_name:
        notes.append("Its own code ran. A tool that oxynb does not see is not held back.")
        notes.append("Its first call to a model counts as its reply, even if that only routes.")
    else:
        has = mas.definitions().expand(agent.uses)
        if lacks := sorted({call.name for call in calls_by(recorded.output)}.difference(has)):
            notes.append(f"{agent.name!r} has no tool {', '.join(lacks)}.")
    return notes
