"""The built scripts and styles."""

import functools
from pathlib import Path


@functools.cache
def static_file(name: str, *, scoped: bool = True) -> str:
    """All styles on a page apply to all of it, so each is kept to the widgets of its own kind."""
    text = (Path(__file__).with_name("static") / name).read_text(encoding="utf-8")
    kind, _, suffix = name.partition(".")
    if suffix == "css" and scoped:
        return f"@scope (.oxy-in-{kind}) to (.oxy-embedded > *) {{{text}}}"
    return text
