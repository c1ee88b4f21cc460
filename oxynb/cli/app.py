"""The MAS of a Python file, as the commands that take one find it."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from oxynb.base.errors import Failure, InvalidValue
from oxynb.runtime.mas import MAS
from oxynb.share import OTelExporter


def load_app(path: str) -> MAS:
    """Run the file as a module, and give its `mas`, or else its only MAS."""
    file = Path(path).expanduser().absolute()
    spec = importlib.util.spec_from_file_location(f"oxynb_app_{file.stem}", file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise InvalidValue(f"{path} is not a Python file. %oxy export app.py writes one.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(file.parent))  # as `python app.py` would
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        failure = Failure.of(error, "")
        raise InvalidValue(f"{path} failed to load. {failure}\n  {failure.where}") from None
    found = {name: value for name, value in vars(module).items() if isinstance(value, MAS)}
    if "mas" not in found and len(found) != 1:
        has = f"several: {', '.join(found)}" if found else "none"
        raise InvalidValue(f"{path} must define a MAS called mas. It has {has}.")
    return found["mas"] if "mas" in found else found.popitem()[1]


def add_app_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("app", help="a Python file that defines mas, such as one from %%oxy export")
    parser.add_argument("--otlp", metavar="URL", help="send traces to this OpenTelemetry collector")


@contextlib.contextmanager
def opened_app(args: argparse.Namespace) -> Iterator[MAS]:
    """The MAS that `add_app_arguments` describes. What it holds open is closed afterwards."""
    with contextlib.closing(load_app(args.app)) as mas:
        if args.otlp:
            mas.subscribe(OTelExporter(args.otlp))
        yield mas
