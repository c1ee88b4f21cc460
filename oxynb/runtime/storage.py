"""What the runtime asks of a bank and of a cache. It knows nothing else of either."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

from oxynb.base.errors import InvalidValue

if TYPE_CHECKING:
    from oxynb.runtime.events import Feed
    from oxynb.runtime.revisions import PromptSource
    from oxynb.runtime.run import Run
    from oxynb.runtime.scopes import Store


class ScopeKeeper(Protocol):
    """Keeps scopes from one process to the next. With no session, it is the application's."""

    def restore(self, session: str | None, stores: Iterable[Store]) -> None: ...
    def save(self, stores: Iterable[Store]) -> None: ...
    def forget(self, session: str | None) -> None: ...


class Storage(Protocol):
    """A bank. Runs reach it as events on its feed."""

    @property
    def feed(self) -> Feed: ...
    @property
    def scope_store(self) -> ScopeKeeper: ...
    @property
    def prompt_store(self) -> PromptSource: ...
    def branches(self, run: Run) -> list[Run]: ...


class Cache(Protocol):
    """Outputs by key. Its methods may block."""

    strict: bool  # a miss is an error

    def get(self, key: str) -> Any | None: ...
    def put(self, key: str, output: Any) -> None: ...


def cache_from(setting: Any, bank: Storage | None) -> Cache | None:
    """True stands for the bank's own cache, and a bank for its cache."""
    if setting is True and bank is None:
        raise InvalidValue("The cache lives in a bank. Give the MAS one with bank=.")
    holder = bank if setting is True else setting
    found: Any = getattr(holder, "cache", holder) or None
    if found is not None and not hasattr(found, "put"):
        raise InvalidValue(f"cache= takes True, a Bank or a Cache, not {setting!r}.")
    return found  # type: ignore[no-any-return]
