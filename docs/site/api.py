"""Turns the lists of names in docs/reference-python.md into Sphinx's autodoc directives."""

import inspect
import re
from collections.abc import Iterator
from textwrap import indent
from typing import get_overloads

from sphinx.application import Sphinx
from sphinx.util.inspect import signature, stringify_signature

from scripts import public


def escaped(docstring: str) -> str:
    """A docstring is plain text with `code` in it, so nothing else may be read as markup."""
    parts = re.split(r"(`[^`]*`)", docstring)
    parts[::2] = (re.sub(r"([*|_\\])", r"\\\1", part) for part in parts[::2])
    return "".join(parts)


def directives(name: str) -> Iterator[str]:
    modules, results = public.public_names(), public.results()
    importable = {value for values in modules.values() for value in values.values()}
    home = next((title for title, values in modules.items() if name in values), None)
    value = modules[home][name] if home else results[name]
    target = f"{home or value.__module__}.{name}"
    if not inspect.isclass(value):
        if get_overloads(value):  # autodoc would show those, and they hide its arguments
            written = stringify_signature(signature(value), unqualified_typehints=True)
            yield f".. py:function:: {name}{written}\n   :module: {home}"
            yield indent(escaped(inspect.getdoc(value) or ""), "   ")
        else:
            yield f".. autofunction:: {target}"
        return
    is_made_for_you = not home or name in public.MADE_BY_OXYNB
    is_error = issubclass(value, BaseException)
    hide_arguments = "()" if is_made_for_you or is_error else ""
    yield f".. {'autoexception' if is_error else 'autoclass'}:: {target}{hide_arguments}"
    if (is_made_for_you or name == "Bank") and (attributes := public.attributes(value)):
        yield "   Attributes: " + ", ".join(f"`{each}`" for each in attributes) + "."
    for member in public.member_names(value, importable):
        kind = "property" if isinstance(getattr(value, member), property) else "method"
        yield f"   .. auto{kind}:: {member}"


def entries(paragraph: re.Match[str]) -> str:
    return "".join(
        f"### {name}\n\n```{{eval-rst}}\n" + "\n\n".join(directives(name)) + "\n```\n\n"
        for name in re.findall(r"`(\w+)`", paragraph[0])
    )


def add_entries(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "docs/reference-python":
        source[0] = re.sub(r"(?m)^Names: (.+\n)+", entries, source[0])


def escape_docstring(
    app: Sphinx, what: str, name: str, value: object, options: object, lines: list[str]
) -> None:
    lines[:] = escaped("\n".join(lines)).split("\n")


def tidy_signature(
    app: Sphinx,
    what: str,
    name: str,
    value: object,
    options: object,
    arguments: str | None,
    returns: str | None,
) -> tuple[str | None, str | None]:
    """Sphinx cannot parse a default that prints as `<factory>` or the like."""
    return arguments and re.sub(r"<[^<>]*>", "...", arguments), returns
