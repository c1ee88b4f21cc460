"""A LangGraph graph, or one inside it, as an agent's node."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import ensure_config
from langgraph.errors import GraphBubbleUp

from oxynb.adapters.agent_calls import ForeignAgent
from oxynb.adapters.calls import Original
from oxynb.adapters.for_langchain import as_chat
from oxynb.adapters.watch import Place


def invoke(place: Place, original: Original) -> Callable[[], Any]:
    return _Graph(place, original).invoke


def ainvoke(place: Place, original: Original) -> Callable[[], Any]:
    return _Graph(place, original).ainvoke


def stream(place: Place, original: Original) -> Callable[[], Any] | None:
    return None if _is_of_invoke(place, original) else _Graph(place, original).stream


def astream(place: Place, original: Original) -> Callable[[], Any] | None:
    return None if _is_of_invoke(place, original) else _Graph(place, original).astream


def _is_of_invoke(place: Place, original: Original) -> bool:
    if is_own := place.owner is original.instance:
        place.owner = None
    return is_own


class _Graph(ForeignAgent):
    def __init__(self, place: Place, original: Original) -> None:
        name = original.instance.name
        if name == "LangGraph":  # so it has none of its own
            name = ensure_config(original.argument(1, "config"))["metadata"].get("langgraph_node")
        super().__init__(place, name or "graph", _shown(original.argument(0, "input")), original)

    def open(self) -> None:
        if self.place.ctx.run.forked_from and self._goes_on_from_another_run():
            self.place.ctx.warn(
                "A fork does not rewind a graph's checkpointer, so this graph goes on from where "
                "its thread is now, and adds to that. Make a new thread_id in the watched code."
            )
        super().open()

    def _goes_on_from_another_run(self) -> bool:
        saver, config = self.original.instance.checkpointer, self.original.argument(1, "config")
        thread = (config or {}).get("configurable", {}).get("thread_id")
        if not hasattr(saver, "get_tuple") or thread is None or thread in self.place.watch.threads:
            return False
        self.place.watch.threads.add(thread)
        try:
            return saver.get_tuple(config) is not None
        except Exception:  # an async one cannot be asked from here
            return True

    def is_failure(self, error: Exception) -> bool:
        return not isinstance(error, GraphBubbleUp)  # an interrupt, or a handoff

    def invoke(self) -> Any:
        with self.running() as inside, inside.entered():
            inside.owner = self.original.instance
            return self._answered(self.original())

    async def ainvoke(self) -> Any:
        async with self.arunning() as inside:
            with inside.entered():
                inside.owner = self.original.instance
                return self._answered(await self.original())

    def _answered(self, state: Any) -> Any:
        self.answer = answer_in(state)
        return state


def _shown(given: Any) -> Any:
    """Its messages as chat messages, and a lone request as its text."""
    if not (isinstance(given, dict) and isinstance(given.get("messages"), list)):
        return given
    chat = [as_chat(message) for message in convert_to_messages(given["messages"])]
    if len(given) > 1:
        return given | {"messages": chat}
    return chat[0]["content"] if len(chat) == 1 else chat


def answer_in(state: Any) -> Any:
    if isinstance(state, dict) and state.get("structured_response") is not None:
        return state["structured_response"]
    messages = state.get("messages") if isinstance(state, dict) else None
    if isinstance(messages, list) and messages and isinstance(messages[-1], BaseMessage):
        return str(messages[-1].text)
    return state
