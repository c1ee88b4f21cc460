"""What came of an import."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from oxynb.base.errors import OxyError
from oxynb.base.files import listed
from oxynb.base.secrets import redact
from oxynb.records.values import excerpt

MOST_SHOWN = 10


@dataclass(repr=False)
class Imported:
    """The result of `Bank.import_traces`.

    `added`, `updated` and `already_there` hold run ids. An updated run received further spans. Each
    of `problems` names its place in the source. `left_out` counts the data that has no place in a
    run.
    """

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    refused_spans: int = 0  # the problems say why

    def complain(self, where: str, problem: object) -> None:
        self.problems.append(redact(f"{where}: {problem}"))

    def leave_out(self, name: str) -> None:
        self.left_out[excerpt(redact(name), 80)] += 1

    @contextlib.contextmanager
    def reading(self, where: str) -> Iterator[None]:
        """Whatever is wrong with the data that is read inside becomes one of the problems."""
        try:
            yield
        except OxyError as error:
            self.complain(where, error)
        except KeyError as error:
            self.complain(where, f"It lacks the field {error}.")
        except RecursionError:
            self.complain(where, "It is nested too deeply.")
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
            self.complain(where, f"A field has the wrong form ({excerpt(redact(str(error)), 99)}).")

    def __repr__(self) -> str:
        said = [f"Added {_counted(len(self.added), 'run')}."]
        if self.updated:
            said.append(f"Added spans to {_counted(len(self.updated), 'run')}.")
        if there := len(self.already_there):
            said.append(f"{there:,} {'was' if there == 1 else 'were'} already there.")
        lines = [" ".join(said)]
        if self.left_out:
            names = [f"{name} ({count:,})" for name, count in self.left_out.most_common()]
            lines.append(f"Left out: {listed(names, MOST_SHOWN)}.")
        if count := len(self.problems):
            lines.append(f"{_counted(count, 'problem')}:")
            lines += [f"  {problem}" for problem in self.problems[:MOST_SHOWN]]
            lines += [f"  and {count - MOST_SHOWN:,} more."] * (count > MOST_SHOWN)
        return "\n".join(lines)


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
