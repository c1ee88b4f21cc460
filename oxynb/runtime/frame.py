"""The working state of one call in progress. Its lasting record is its node."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from oxynb.base.errors import CallError
from oxynb.base.secrets import redact
from oxynb.base.strands import Strand
from oxynb.base.threads import cancel_and_wait
from oxynb.records.node import Node

if TYPE_CHECKING:
    from oxynb.runtime.call_scopes import CallScopes
    from oxynb.runtime.conversation import Conversation
    from oxynb.runtime.execution import Execution
    from oxynb.runtime.namespace import Namespace
    from oxynb.runtime.oxy import Aspect, Oxy
    from oxynb.runtime.streaming import Stream
    from oxynb.runtime.timeouts import Clock


class Overrides:
    """What a person, or a fork on a person's behalf, has settled about a call."""

    edit: Callable[[Any], Any] | None = None  # a fork's, to apply where a person's would be
    input_is_valid = False  # an edit is validated when it is made, and only then
    approved = False
    denied = False
    afresh = False  # a person retried it or forked at it, and wants no cached answer
    answer: tuple[Any, ...] = ()  # a result that came late in the original, for aspects to see


class Frame:
    # The defaults are on the class, since most calls never change them.
    output: Any = None
    exception: BaseException | None = None
    refusal: Exception | None = None  # why the call may not run as it was made
    in_hand: tuple[Any, ...] = ()  # its own result, while that is on its way to the caller
    late_output: tuple[Any, ...] = ()  # a snapshot, if its work finished after it was stopped

    is_leaf = True
    is_part = False  # of its caller
    is_for_a_model = False  # its result goes to one, and not to someone's code
    used_thread = False
    strand: Strand = ()  # from the run's first task to this call's

    # Each of these is made by its own module, for a call that needs it.
    clock: Clock | None = None
    stream: Stream | None = None
    scopes: CallScopes | None = None
    conversation: Conversation | None = None

    def __init__(self, execution: Execution, parent: Frame | None, oxy: Oxy, node: Node) -> None:
        self.execution, self.parent, self.oxy, self.node = execution, parent, oxy, node
        self.depth: int = parent.depth + 1 if parent else 0
        self.namespace: Namespace = parent.namespace if parent else execution.namespace
        # Aspects that a caller began, and that cover all which it leads to.
        self.inherited: tuple[Aspect, ...] = parent.inherited if parent else ()
        self.children: dict[Frame, asyncio.Task[Any]] = {}  # the open ones
        self.gathers: dict[str, int] = {}
        self.overrides = Overrides()

    def lineage(self) -> Iterator[Frame]:
        """This call, then its callers."""
        frame: Frame | None = self
        while frame is not None:
            yield frame
            frame = frame.parent

    @property
    def principal(self) -> Oxy:
        """The component whose permissions this call has."""
        return self.parent.principal if self.is_part and self.parent else self.oxy

    def result(self) -> Any:
        if self.node.error is not None:
            raise CallError(self.node.error) from self.exception
        return self.output

    def note(self, text: str) -> None:
        self.node.notes += (redact(text),)
        self.execution.emit("updated", self.node)

    async def cancel_children(self) -> None:
        """End the calls that this one started and did not wait for."""
        await cancel_and_wait(set(self.children.values()) - {asyncio.current_task()})
