"""Where each framework is intercepted. That is so only while something is being watched.

A wrapper does nothing for code that is not watched, so other threads are as they were.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import wrapt

from oxynb.adapters.calls import Original
from oxynb.adapters.watch import Place, here

T = TypeVar("T")
# Reads a call, and gives what then makes it: or None, to leave it alone.
Handler = Callable[[Place, Original], Callable[[], Any] | None]

# By a framework's module: its function, and the handler in this package. Of two functions joined
# by " or ", the second is for older versions, which lack the first.
HOOKS: dict[str, dict[str, str]] = {
    "concurrent.futures.thread": {"ThreadPoolExecutor.submit": "concurrency.submit"},
    "concurrent.futures._base": {"Future.result": "concurrency.result"},
    "threading": {"Event.wait": "concurrency.wait"},
    "asyncio.base_events": {"BaseEventLoop.create_task": "concurrency.create_task"},
    "openai._base_client": {
        "SyncAPIClient.request": "for_clients.request",
        "AsyncAPIClient.request": "for_clients.arequest",
    },
    "anthropic._base_client": {  # where its body has become JSON data
        "SyncAPIClient._request or SyncAPIClient.request": "for_clients.request",
        "AsyncAPIClient._request or AsyncAPIClient.request": "for_clients.arequest",
    },
    "langchain_core.language_models.chat_models": {
        "BaseChatModel._generate_with_cache": "for_langchain.generate",
        "BaseChatModel._agenerate_with_cache": "for_langchain.agenerate",
        "BaseChatModel.stream": "for_langchain.stream",
        "BaseChatModel.astream": "for_langchain.astream",
    },
    "langchain_core.tools.base": {
        "BaseTool.run": "for_langchain.run_tool",
        "BaseTool.arun": "for_langchain.arun_tool",
    },
    "langgraph.pregel.main": {
        f"Pregel.{name}": f"for_langgraph.{name}"
        for name in ("invoke", "ainvoke", "stream", "astream")
    },
    "langgraph.pregel._executor": {
        "BackgroundExecutor.submit": "concurrency.on_a_new_strand",
        "AsyncBackgroundExecutor.submit": "concurrency.on_a_new_strand",
    },
    "agents.run": {
        "AgentRunner.run": "for_openai_agents.run",
        "start_streaming": "for_openai_agents.run",
        "run_single_turn": "for_openai_agents.turn",
    },
    "agents.run_internal.run_loop": {
        "run_single_turn_streamed": "for_openai_agents.turn",
        "get_model": "for_openai_agents.get_model",
    },
    "agents.tool": {
        "_FailureHandlingFunctionToolInvoker.__call__": "for_openai_agents.invoke_function",
    },
    "agents.run_internal.tool_execution": {
        "_invoke_function_tool_with_metadata": "for_openai_agents.invoke_other",
    },
    "pydantic_ai.agent": {"Agent.iter": "for_pydantic_ai.iterate"},
    "smolagents.agents": {"MultiStepAgent._run_stream": "for_smolagents.run"},
    "smolagents.tools": {"Tool.__call__": "for_smolagents.call_tool"},
}

_lock = threading.RLock()
_watchers = 0
_wrappers: dict[tuple[Any, str], Any] = {}  # by owner and name
_awaited: set[str] = set()  # modules that we have asked to be told of


@contextlib.contextmanager
def intercepting() -> Iterator[None]:
    global _watchers
    with _lock:
        _watchers += 1
    try:
        for name in HOOKS:
            if name not in _awaited:  # a cell may import its framework while it is watched
                _awaited.add(name)
                wrapt.register_post_import_hook(_patch_module, name)
            elif name in sys.modules:
                _patch_module(sys.modules[name])
        yield
    finally:
        with _lock:
            _watchers -= 1
            if not _watchers:
                _restore()


def _patch_module(module: Any) -> None:
    for paths, handler in HOOKS[module.__name__].items():
        if found := _function_in(module, paths):
            patch(*found, handler)


def _function_in(module: Any, paths: str) -> tuple[Any, str] | None:
    """Its owner and its name."""
    for path in paths.split(" or "):
        holder, _, name = path.rpartition(".")
        if hasattr(owner := getattr(module, holder, None) if holder else module, name):
            return owner, name
    return None


def patch(owner: Any, name: str, handler: str) -> None:
    """Until the last watched code has ended. For a class, in the base that defines it."""
    if inspect.isclass(owner):
        owner = next(base for base in owner.__mro__ if name in vars(base))
    with _lock:
        if _watchers and (owner, name) not in _wrappers:
            wrapper = _wrapper(vars(owner)[name], handler, is_method=inspect.isclass(owner))
            setattr(owner, name, wrapper)
            _wrappers[owner, name] = wrapper


def _restore() -> None:
    for (owner, name), wrapper in list(_wrappers.items()):
        if vars(owner).get(name) is wrapper:  # or another library has wrapped it, and needs it
            setattr(owner, name, wrapper.__wrapped__)
            del _wrappers[owner, name]


def _wrapper(function: Any, handler: str, *, is_method: bool) -> Any:
    """A real function, since frameworks inspect their methods and hold weak references to them."""

    def read(place: Place, original: Original) -> Callable[[], Any] | None:
        return _handler(handler)(place, original)

    def plain(*args: Any, **kwargs: Any) -> Any:
        if is_method and args:
            original = Original(function.__get__(args[0]), args[0], args[1:], kwargs)
        else:
            original = Original(function, None, args, kwargs)
        return (seen(read, original) or original)()

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    return functools.wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)


def seen(read: Callable[[Place, Original], T], original: Original) -> T | None:
    """What `read` makes of a call, if that is watched and can be read."""
    if (place := here()) is None:
        return None
    try:
        return read(place, original)
    except Exception as error:  # a version that we do not know must still run
        function = original.function
        place.ctx.warn(
            f"A call to {function.__qualname__} of {_release(function.__module__)} could not be "
            f"read, so it is not shown. {type(error).__name__}: {error}"
        )
        return None


@functools.cache
def _handler(path: str) -> Handler:
    module, _, name = path.partition(".")
    handler: Handler = getattr(importlib.import_module(f"oxynb.adapters.{module}"), name)
    return handler


def unseen() -> Iterator[str]:
    """What cannot be intercepted in the versions of the frameworks that are in use."""
    missing: dict[str, list[str]] = {}
    for name, hooks in HOOKS.items():
        if name.partition(".")[0] in sys.modules:
            for path in filter(functools.partial(_lacks, name), hooks):
                missing.setdefault(name.partition(".")[0], []).append(path)
    for package, paths in missing.items():
        if (release := _release(package)) != package:  # or it is the user's own, of that name
            yield (
                f"oxynb does not know {release}, which has no {', '.join(paths)}. "
                "The calls that would go through there are not shown."
            )


@functools.cache
def _lacks(module: str, path: str) -> bool:
    try:
        if module not in sys.modules:  # it may be imported later, and that could be slow
            return importlib.util.find_spec(module) is None
    except (ImportError, AttributeError):
        return True
    return _function_in(sys.modules[module], path) is None


@functools.cache
def _release(module: str) -> str:
    package = module.partition(".")[0]
    names = importlib.metadata.packages_distributions().get(package)
    return f"{names[0]} {importlib.metadata.version(names[0])}" if names else package
