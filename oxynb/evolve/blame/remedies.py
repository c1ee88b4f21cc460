"""The three ways to get another result for a call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, ClassVar

from oxynb.base.errors import CallError, OxyError
from oxynb.evolve.blame.calls import Counterparts, InputKeys, result_key
from oxynb.records.messages import NO_SETTINGS, NO_USAGE, LLMRequest
from oxynb.records.node import Node
from oxynb.records.trace import Trace
from oxynb.runtime.context import Call
from oxynb.runtime.fork.standing_in import ask_instead, borrow, component_of
from oxynb.runtime.run import Run

Proceed = Callable[[], Awaitable[Any]]


class Remedy:
    """The plainest: make the call again, and see what comes."""

    # A call that goes wrong by chance is found from the end: asking anything before it again asks
    # it again too. A lasting fault is found from the start, since later calls only carry it on.
    from_the_end: ClassVar[bool] = True

    def __init__(self, original: Trace, input_key: InputKeys) -> None:
        self._original, self._input_key = original, input_key
        self.passing: Trace | None = None  # a run that passed with this remedy
        self.acquitted: set[Node] = set()
        self._in_passing: dict[int, Node | None] = {}

    def learn_from(self, passing: Run) -> None:
        self.passing, nodes = Trace(passing), self._original.nodes
        there = Counterparts(nodes, self.passing, self._input_key)
        self._in_passing = {node.number: there.of(node) for node in nodes}

    def in_passing(self, suspect: Node) -> Node | None:
        found = self._in_passing.get(suspect.number)
        return found if found and found.status == "done" else None

    def applies_to(self, call: Node) -> bool:
        return call.status != "denied"  # a refusal stands

    def might_mend(self, suspect: Node) -> bool:
        """Not if it came to the same in the run that passed."""
        there = self.in_passing(suspect)
        is_alike = there is not None and result_key(there) == result_key(suspect)
        return self.applies_to(suspect) and not is_alike and suspect not in self.acquitted

    async def answer(self, call: Call, suspect: Node | None, proceed: Proceed) -> Any:
        """`suspect` is the call in its place in the run that failed, if that has one."""
        return await proceed()

    async def _borrow(self, call: Call, record: Node, suspect: Node) -> Any:
        assert self.passing is not None
        call.ctx.record.output_edited = False
        output = await borrow(call.ctx, [record, *self.passing.below(record)])
        self._mark(call, result_key(record) != result_key(suspect))
        return output

    def _mark(self, call: Call, is_changed: bool) -> None:
        call.ctx.record.output_edited = is_changed
        if is_changed:
            call.ctx.note(f"In this trial it is {self}.")

    def __str__(self) -> str:
        return "made again"


class FromAnotherRun(Remedy):
    from_the_end = False

    def applies_to(self, call: Node) -> bool:
        return self.in_passing(call) is not None

    async def answer(self, call: Call, suspect: Node | None, proceed: Proceed) -> Any:
        if suspect is None or (record := self.in_passing(suspect)) is None:
            return await proceed()
        return await self._borrow(call, record, suspect)

    def __str__(self) -> str:
        assert self.passing is not None
        return f"given its result from run {self.passing.run.id[:8]}"


class FromAnotherModel(Remedy):
    from_the_end = False

    def __init__(self, original: Trace, input_key: InputKeys, llm: str) -> None:
        super().__init__(original, input_key)
        self.llm = llm
        self._failure: str | None = None
        self._has_answered = False

    def applies_to(self, call: Node) -> bool:
        return call.kind == "llm"

    async def answer(self, call: Call, suspect: Node | None, proceed: Proceed) -> Any:
        node, request = call.ctx.record, call.input
        known = suspect and self.in_passing(suspect)
        if suspect and known and self._input_key(known) == self._input_key(node):
            return await self._borrow(call, known, suspect)  # so that it is paid for once
        # The other settings were for another model.
        choice = {key: value for key, value in request.settings.items() if value == "required"}
        asked = LLMRequest(
            request.messages, request.tools, request.output_schema, choice or NO_SETTINGS
        )
        try:
            reply = await ask_instead(call.ctx, self.llm, asked)
        except CallError as error:
            self._failure = error.failure
            raise
        self._has_answered, model = True, component_of(call.ctx)
        self._mark(call, is_changed=True)
        bare = model.validate_output(reply).changed(usage=NO_USAGE, state=NO_SETTINGS)
        return model.carry_over(bare, suspect and suspect.output)

    def check(self) -> None:
        """A model that is down must not pass for one that cannot help."""
        if self._failure and not self._has_answered:
            raise OxyError(f"The model {self.llm!r} gave no reply. {self._failure}")

    def __str__(self) -> str:
        return f"answered by {self.llm}"
