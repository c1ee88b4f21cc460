"""A system as bytes for another process, with no secret among them.

A component is made again there, by the call that made it here, and is given what has changed since.
A secret that is in an environment variable goes as that variable's name, and is read there.
"""

from __future__ import annotations

import functools
import inspect
import io
import os
import pickle
import re
from collections.abc import Iterable
from typing import Any

import cloudpickle

from oxynb.bank.bank import Bank
from oxynb.bank.locations import VARIABLE
from oxynb.base import secrets
from oxynb.base.errors import InvalidValue, OxyError, warn_user
from oxynb.records.recipe import Recipe
from oxynb.records.values import SCALARS
from oxynb.retrieval.collection import Knowledge
from oxynb.retrieval.examples import Examples
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy

_NEVER_SENT = (
    "A key is written into a component, the scorer or the data, and keys are never sent to "
    "workers. Put it in an environment variable, here and on each worker."
)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, system: MAS, needed: Iterable[str]) -> None:
        super().__init__(file)
        self._system, self._needed = system, set(needed)
        secrets.register_environment()
        self._variables = {v: k for k, v in os.environ.items() if secrets.redact(v) != v}
        longest_first = sorted(self._variables, key=len, reverse=True)
        self._known = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def persistent_id(self, value: Any) -> list[str] | None:
        """For a text with a secret: its pieces, of which every second is a variable's name."""
        if not isinstance(value, str):
            return None
        if variable := getattr(value, "variable", None):  # it was typed in, or read from there
            return ["", variable, ""]
        if secrets.redact(value) == value:
            return None
        pieces = self._known.split(value)
        if any(secrets.redact(piece) != piece for piece in pieces[::2]):
            raise InvalidValue(_NEVER_SENT)
        return [self._variables[piece] if n % 2 else piece for n, piece in enumerate(pieces)]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, MAS):
            return MAS, (), self._state(value), None, None, _fill
        if isinstance(value, Bank):  # its recipe may say "the usual place", which differs there
            return _bank_at, (value.location, value.vectors.asked)
        if isinstance(value, (Oxy, Knowledge, Examples)) and (recipe := value.__recipe__()):
            make = functools.partial(recipe.maker, *recipe.args, **recipe.kwargs)
            if isinstance(value, Oxy):
                return make, (), (self._own_state(value, recipe), value.changed_settings())
            return make, ()
        return super().reducer_override(value)

    def _own_state(self, oxy: Oxy, recipe: Recipe) -> dict[str, Any]:
        """What a user's class keeps on itself. What cannot travel, its `__init__` makes there."""
        state = {}
        kind: type = type(oxy)
        for name in () if _is_ours(kind) else vars(oxy).keys() - _our_attributes(kind):
            value = vars(oxy)[name]
            is_from_init = name in recipe.attributes and value is recipe.attributes[name]
            if is_from_init and type(value) in SCALARS:
                continue
            try:
                _Probe(self._system).dump({name: value})
            except Exception:  # a value's own code may raise anything
                if not is_from_init:
                    warn_user(
                        f"The attribute {name} of {oxy.name!r} cannot be pickled, or holds a key, "
                        "so the workers have it only as its __init__ leaves it."
                    )
            else:
                state[name] = value
        return state

    def _state(self, mas: MAS) -> dict[str, Any]:
        """Of the system itself, only what the work needs, since the rest may not travel."""
        components = [
            oxy
            for oxy in (mas.defined()[each.name] for each in mas)
            if mas is not self._system or self._needed & {each.name for each in (oxy, *oxy.members)}
        ]
        settings = {
            name: getattr(mas, name) for name in ("bank", "aspects", "max_depth", "max_calls")
        }
        settings |= {"approver": mas.approver, "_trial": dict(mas.definitions().revisions)}
        cache = mas.cache and mas.cache.strict
        return {"components": components, "settings": settings, "app": mas.app, "cache": cache}


class _Probe(_Packer):
    """Raises for a value that cannot travel, or holds what is named like a key and would go too."""

    def __init__(self, system: MAS) -> None:
        super().__init__(io.BytesIO(), system, ())

    def persistent_id(self, value: Any) -> list[str] | None:
        for name, text in value.items() if isinstance(value, dict) else ():
            is_named = isinstance(name, str) and secrets.is_secret_field(name.lstrip("_"))
            is_key = is_named and isinstance(text, str) and len(text) >= secrets.SHORTEST
            if is_key and super().persistent_id(text) is None:
                raise InvalidValue(_NEVER_SENT)
        return [] if isinstance(value, (Oxy, MAS)) else super().persistent_id(value)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("oxynb.")


@functools.lru_cache(maxsize=64)
def _our_attributes(kind: type) -> set[str]:
    """Those that a class has from oxynb's own. They may hold keys, locks and connections."""
    names: set[str] = set()
    for base in filter(_is_ours, kind.__mro__):
        names.update(vars(base), re.findall(r"\bself\.(\w+)", inspect.getsource(base)))
    return names


def _fill(mas: MAS, state: dict[str, Any]) -> None:
    vars(mas).update(state["settings"])
    mas.add(*state["components"])
    mas.app.update(state["app"])
    if state["cache"] is not None and isinstance(mas.bank, Bank):
        mas.cache, mas.bank.cache.strict = True, state["cache"]


@functools.cache
def _bank_at(location: str, embedder: Any) -> Bank:
    """The location has no password. A worker's own $OXYBANK_URL, or $PGPASSWORD, supplies it."""
    own = Bank(embedder=embedder) if os.environ.get(VARIABLE) else None
    return own if own and own.location == location else Bank(location, embedder=embedder)


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, pieces: list[str]) -> str:
        for name in pieces[1::2]:
            if name not in os.environ:
                raise OxyError(f"A worker lacks the environment variable {name}. Set it on each.")
            secrets.register(os.environ[name])
        return "".join(os.environ[piece] if n % 2 else piece for n, piece in enumerate(pieces))


def pack(value: Any, system: MAS, needed: Iterable[str]) -> bytes:
    try:
        _Packer(file := io.BytesIO(), system, needed).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InvalidValue(
            f"A component or the scorer cannot be sent to workers: {error}. Open such a thing "
            "inside the function that uses it."
        ) from None
    return file.getvalue()


def unpack(packed: bytes) -> Any:
    try:
        return _Unpacker(io.BytesIO(packed)).load()
    except ModuleNotFoundError as error:
        raise OxyError(
            f"A worker cannot import {error.name}. Install it on each, or define what you use of "
            "it in a cell."
        ) from None
