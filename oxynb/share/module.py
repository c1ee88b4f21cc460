"""A notebook's MAS as a Python module."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from oxynb.adapters.cell import WatchedCell
from oxynb.base import secrets
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.records.values import excerpt
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.mas import MAS
from oxynb.share.codegen import CannotExport, CodeGenerator
from oxynb.share.files import write_generated
from oxynb.share.formatting import bracketed, import_block, quoted
from oxynb.share.import_order import arrange
from oxynb.share.notebook_codegen import NotebookCodeGenerator
from oxynb.share.process_setup import carry_set_up, name_library_calls, others_app_keys
from oxynb.share.secrecy import without_secrets
from oxynb.share.stand_ins import StandIns
from oxynb.share.statement import DEFINITIONS, Statement
from oxynb.views.markup import PRACTICE_LABEL

_DOCSTRING = '"""Agents exported from a notebook. `oxynb run` and `oxynb serve` take this file."""'
_MAGIC = re.compile(r"get_ipython\(\)\.run_line_magic\('(\w+)', .(.*).\)")


def export(mas: MAS, path: str | os.PathLike[str], *, force: bool = False) -> list[str]:
    """Write `mas` as a Python module at `path`. Returns notes on what you should set or check.

    A file that was edited, or that oxynb did not write, is replaced only with `force`.

    If something cannot be exported, the module is written with a gap there, and this raises an
    error that names each gap. The module refuses to load until you fill the gaps.
    """
    if not isinstance(mas, MAS):
        raise InvalidValue(f"export takes a MAS, such as oxynb.current(), not {mas!r}.")
    if not mas.added:
        raise InvalidValue("There is nothing to export. Define an agent first, with %%oxy agent.")
    secrets.register_environment()
    module = _Module(mas, stand_ins := StandIns(mas, path))
    write_generated(path, module.source(), ".py", force=force)
    stand_ins.write_adapters()
    if module.gaps:
        listed = "".join(f"\n  {gap}" for gap in module.gaps)
        raise OxyError(
            f"Wrote {path}, but it will not load, since this could not be carried:{listed}\n"
            "Define each at a cell's top level, run the cells that use it again, and export again."
        )
    return list(module.remarks())


class _Module:
    def __init__(self, mas: MAS, stand_ins: StandIns) -> None:
        self._mas, self._stand_ins = mas, stand_ins
        variables = vars(sys.modules["__main__"])
        self._codegen = NotebookCodeGenerator(mas, variables)
        self._others_keys = others_app_keys(mas, self._codegen.slice, variables)
        self._withheld: set[str] = set()
        self.gaps: list[str] = []

    def source(self) -> str:
        # From the bottom up, since each part adds to what those above it must hold.
        system = "\n".join([self._system(), *self._later_changes()])
        body = "\n\n\n".join([*self._statements(), system])
        if (masked := secrets.redact(body)) != body:
            lines = (line for line in masked.splitlines() if secrets.MASK in line)
            self.gaps += [f"The secret in `{excerpt(line, 80)}`." for line in lines]
        refusal = bracketed("raise NotImplementedError(", map(quoted, self.gaps), ")")
        gaps = f"# Fill in what could not be carried, then delete this.\n{refusal}"
        top = [_DOCSTRING, import_block(self._codegen.imports), gaps * bool(self.gaps)]
        space = "\n" * (3 if body.startswith(("def ", "async def ", "class ", "@")) else 2)
        return "\n\n".join(filter(None, top)) + f"{space}{masked}\n\n"

    def remarks(self) -> Iterator[str]:
        mas, codegen = self._mas, self._codegen
        if DEFAULT_MODEL not in mas.added and any(DEFAULT_MODEL in o.permitted for o in mas):
            yield f"Its default model is $OXYNB_MODEL if that is set, else the {PRACTICE_LABEL}."
        yield from self._stand_ins.remarks()
        if codegen.environment:
            names = ", ".join(sorted(codegen.environment))
            yield f"In place of secrets, it reads these from the environment: {names}."
        if names := ", ".join(sorted(self._withheld - codegen.environment.keys())):
            yield f"Left out secrets. Set these in the environment where it runs: {names}."
        left_out = {_shown(statement): name for statement, name in codegen.slice.left_out.items()}
        for line, name in left_out.items():
            yield f"Left out {line}. If that sets {name} up, add it."
        if acting := [*filter(codegen.slice.may_act_outside, codegen.slice.chosen())]:
            yield f"Each time that it loads, it runs {', '.join(map(_shown, acting))}."
        if changed := ", ".join(sorted(codegen.slice.moved_on)):
            yield f"These start as they were first set, and not as they are now: {changed}."
        if changed := ", ".join(sorted(codegen.slice.open_to_runs(codegen.used))):
            yield f"These start as the cells set them, without what runs did to them: {changed}."
        if keys := ", ".join(map(repr, self._others_keys)):
            keys = excerpt(secrets.redact(keys), 200)
            yield f"It reads these keys of mas.app from the bank, since no cell set them: {keys}."
        if codegen.shares_variables:
            yield "Its Python tool sees the module's variables, not all of the notebook's."
        if any(isinstance(oxy, WatchedCell) for oxy in mas):
            yield "Left out the cells under %%oxy watch. To carry one, make it an %%oxy external."
        if mas.feeds:
            yield "Left out the subscribers. Add their mas.subscribe(...) if you want them."

    def _or_gap(self, what: str, write: Callable[..., str], *args: Any) -> str:
        try:
            return write(*args)
        except CannotExport as error:
            self.gaps.append(secrets.redact(f"{what} needs {error}."))
            return "..."

    def _system(self) -> str:
        mas, codegen = self._mas, self._codegen
        carried = (oxy for oxy in mas.added.values() if not isinstance(oxy, WatchedCell))
        parts = [self._or_gap(f"The {oxy.kind} {oxy.name!r}", codegen, oxy) for oxy in carried]
        for oxy in self._stand_ins.components:
            what = f"The {oxy.kind} {oxy.name!r}"
            parts.append(self._or_gap(what, self._stand_ins.source, oxy, codegen))
        if mas.aspects:
            aspects = (
                self._or_gap(f"The aspect {getattr(each, 'name', number)!r}", codegen, each)
                for number, each in enumerate(mas.aspects, 1)
            )
            parts.append(bracketed("aspects=[", aspects, "]"))
        cache = mas.cache is getattr(mas.bank, "cache", False) or mas.cache
        for name, parameter in inspect.signature(MAS).parameters.items():
            value = cache if name == "cache" else getattr(mas, name, parameter.default)
            if name != "aspects" and value is not parameter.default and value != parameter.default:
                parts.append(f"{name}={self._or_gap(f'The {name}', codegen, value)}")
        return bracketed(f"mas = {codegen(MAS)}(", parts, ")")

    def _later_changes(self) -> Iterator[str]:
        """Settings that were assigned after a component was made, and the application scope."""
        codegen, settings = self._codegen, self._stand_ins.settings
        for (agent, name), value in settings.items():
            yield f"mas.added[{quoted(agent)}].{name} = {quoted(value)}"
        for oxy in self._mas.definitions().values():
            for name, value in oxy.changed_settings().items():
                if (oxy.name, name) in settings or oxy in self._stand_ins.components:
                    continue
                what = f"The {name} of {oxy.name!r}"
                # With a promotion in the bank, mas[name] would be only a copy.
                holder = "mas.added" if name == "examples" else "mas"
                written = self._or_gap(what, codegen, value, name)
                yield f"{holder}[{quoted(oxy.name)}].{name} = {written}"
        for key, value in self._mas.app.items():
            if key in self._others_keys:
                continue
            what = f"mas.app[{key!r}]"
            held = self._or_gap(what, codegen, key), self._or_gap(what, codegen, value, str(key))
            yield bracketed("mas.app.setdefault(", held, ")")

    def _statements(self) -> list[str]:
        """The notebook's own statements, and the bank's, in blocks."""
        codegen, blocks, was_simple = self._codegen, list[str](), False
        bank = self._bank()
        self._withheld = carry_set_up(codegen.slice, codegen.environment)
        statements = codegen.slice.statements
        codegen.imports |= {s.text for s in statements if s.text.startswith("from __future__ ")}
        arranged, codegen.imports = arrange(codegen.slice, codegen.imports, bank)
        name_library_calls(codegen.slice, {*codegen.imports, *(each.text for each in arranged)})
        for each in arranged:
            text = without_secrets(each.text, codegen.secret)
            is_simple = not isinstance(each.tree, DEFINITIONS)
            blocks.append(f"{blocks.pop()}\n{text}" if is_simple and was_simple else text)
            was_simple = is_simple
        return blocks

    def _bank(self) -> str:
        bank, codegen = self._mas.bank, self._codegen
        if bank is None:
            return ""
        made = self._or_gap("The bank", codegen.definition, bank, codegen.bank_name)
        return f"{codegen.bank_name} = {made}"


def _shown(statement: Statement) -> str:
    text = secrets.redact(without_secrets(statement.text, CodeGenerator().secret))
    as_typed = _MAGIC.sub(r"%\1 \2", text)
    return f"`{excerpt(as_typed, 60)}`"
