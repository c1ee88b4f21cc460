"""The built scripts and styles."""

import functools
from pathlib import Path


@functools.cache
def static_file(name: str) -> str:
    return (Path(__file__).with_name("static") / name).read_text(encoding="utf-8")
