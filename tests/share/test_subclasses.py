"""A component of any class can be made again from its recipe, here as a worker does it."""

import abc
import dataclasses
import inspect
from typing import Generic, Protocol, TypeVar

import pytest

from oxynb import MAS, Agent, Oxy
from oxynb.evolve.packing import pack, unpack

T = TypeVar("T")


class Scales(Protocol):
    factor: int


class Doubling:
    def __init__(self, name, factor):
        super().__init__(name)
        self.factor = factor * 2


class Scale(Oxy):
    async def execute(self, ctx, input):
        return input * self.factor


class WithMixin(Doubling, Scale):
    pass


class Abstract(Doubling, Scale, abc.ABC):
    pass


class Typed(Doubling, Scale, Scales, Generic[T]):
    pass


class Observed(Doubling, Scale, metaclass=type("Registering", (type,), {})):
    pass


class WithNew(Doubling, Scale):
    def __new__(cls, name, factor):
        return super().__new__(cls)


@dataclasses.dataclass(eq=False)
class Data(Oxy):
    name: str
    factor: int

    def __post_init__(self):
        super().__init__(self.name)
        self.factor *= 2

    execute = Scale.execute


@pytest.mark.parametrize("kind", [WithMixin, Abstract, Typed, Observed, WithNew, Data])
def test_any_constructor_is_repeated_and_later_settings_follow(kind):
    assert list(inspect.signature(kind).parameters) == ["name", "factor"]
    kept, changed = kind("kept", 2), kind("changed", factor=2)
    changed.factor, changed.retries = 5, 1
    mas = MAS(kept, changed)
    there = unpack(pack(mas, mas, ["kept", "changed"]))
    assert [there.run(name, 1).output for name in ("kept", "changed")] == [4, 5]
    assert there["changed"].retries == 1


def test_a_list_is_remembered_as_it_was_given():
    mas = MAS(Agent("a", uses=(names := ["b"])), Agent("b"))
    names.append("c")
    assert unpack(pack(mas, mas, ["a", "b"]))["a"].uses == ("b",)
