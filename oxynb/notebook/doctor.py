"""Checks the kernel, the widgets, the bank and each model, and says how to fix what is wrong."""

from __future__ import annotations

import importlib.metadata
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from oxynb.bank.bank import Bank
from oxynb.base.errors import OxyError
from oxynb.llms.local.model import LocalLLM
from oxynb.llms.served import ServedLLM
from oxynb.notebook.hosts import current_host
from oxynb.notebook.hosts.jupyter import Jupyter
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.views.markup import escape

MODEL_SECONDS = 60
_SIGNS = {"ok": "✓", "note": "–", "problem": "✕"}


class Finding(NamedTuple):
    subject: str
    state: Literal["ok", "note", "problem"]
    text: str


@dataclass
class Report:
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return all(finding.state != "problem" for finding in self.findings)

    def __repr__(self) -> str:
        return "\n".join(f"{_SIGNS[state]} {what}: {text}" for what, state, text in self.findings)

    def _repr_html_(self) -> str:
        cells = "".join(
            f"<span>{_SIGNS[state]} {state}</span><b>{escape(what)}</b><span>{escape(text)}</span>"
            for what, state, text in self.findings
        )
        style = "display:grid;gap:2px 14px;grid-template-columns:max-content max-content auto"
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{cells}</div>'


def doctor(mas: MAS) -> Report:
    """Check the kernel, the widgets, and the bank and the models of `mas`.

    Each model on a server, or on this machine, is sent one request of a few tokens.
    """
    models = [_model(oxy, mas) for oxy in mas if oxy.kind == "llm"]
    return Report([_kernel(), _widgets(), _bank(mas), *_programs(), *models])


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _kernel() -> Finding:
    python, host = f"Python {sys.version.split()[0]}", current_host()
    if not host.has_widgets:
        return Finding("kernel", "note", f"{python}, outside Jupyter, so runs show as text.")
    if not isinstance(host, Jupyter):
        return Finding("kernel", "ok", f"{python}, in {host.name}. Buttons work between cells.")
    kernel = f"{python}, ipykernel {_version('ipykernel')}."
    if host.serves_while_waiting():
        return Finding("kernel", "ok", f"{kernel} Buttons work while a cell runs.")
    return Finding(
        "kernel",
        "problem",
        f"{kernel} Buttons work only once a cell has ended, so a breakpoint ends its cell. "
        'For a kernel that is known to work: pip install "ipykernel>=6.17,<7.5"',
    )


def _widgets() -> Finding:
    """The page gets its extensions from the server's environment, which may not be the kernel's."""
    import psutil
    from jupyter_core.paths import jupyter_path

    versions = f"anywidget {_version('anywidget')}, ipywidgets {_version('ipywidgets')}."
    if (host := current_host()).draws_widgets_itself:
        return Finding("widgets", "ok", f"{versions} {host.name} draws them itself.")
    try:
        program = next(
            p.cmdline()[0] for p in psutil.Process().parents() if _is_jupyter(p.cmdline())
        )
    except (StopIteration, psutil.Error):
        return Finding("widgets", "note", f"{versions} No Jupyter server was found to check.")
    home = Path(shutil.which(program) or program).parent
    prefix = home.parent if home.name.lower() in ("bin", "scripts") else home  # conda, on Windows
    shared = [folder for folder in jupyter_path() if not folder.startswith(sys.prefix)]
    folders = [Path(each, "labextensions") for each in (f"{prefix}/share/jupyter", *shared)]
    for extension in ("anywidget", "@jupyter-widgets/jupyterlab-manager"):
        if not any((folder / extension).exists() for folder in folders):
            fix = f"{program} -m pip install anywidget, then restart Jupyter."
            return Finding("widgets", "problem", f"The Jupyter server lacks {extension}. Run {fix}")
    return Finding("widgets", "ok", f"{versions} The Jupyter server has both.")


def _is_jupyter(command: list[str]) -> bool:
    names: tuple[str, ...] = ("jupyter-lab", "jupyterlab", "jupyter-notebook", "notebook")
    names += ("jupyterhub-singleuser", "jupyter-labhub")
    # On Windows it is jupyter-lab.exe, or jupyter-lab-script.py.
    return any(Path(word).stem.removesuffix("-script") in names for word in command[:3])


def _bank(mas: MAS) -> Finding:
    if not isinstance(mas.bank, Bank):
        return Finding("bank", "note", "There is none, so runs are not stored.")
    try:
        mas.bank.check()
    except OxyError as error:
        return Finding("bank", "problem", str(error))
    return Finding("bank", "ok", f"{mas.bank.location} is sound, and can be written.")


def _programs() -> Iterator[Finding]:
    if shutil.which("dot") is None:
        advice = "Saving a graph as PNG or PDF needs it: apt, brew or conda install graphviz."
        yield Finding("Graphviz", "note", f"Its dot program is missing. {advice}")


def _model(oxy: Oxy, mas: MAS) -> Finding:
    subject = f"model {oxy.name}"
    try:
        mas.definitions().check(oxy.name)
    except OxyError as missing:
        return Finding(subject, "problem", str(missing))
    if oxy.practice:
        advice = "For a real one: %oxy llm default --local"
        return Finding(subject, "note", f"This is the practice model, a few rules. {advice}")
    if not isinstance(oxy, (ServedLLM, LocalLLM)):
        return Finding(subject, "note", f"A {type(oxy).__name__} has no server to check.")
    place = f"at {oxy.server}" if oxy.server else "on this machine"
    request = {"messages": [{"role": "user", "content": "Say OK."}], "settings": {"max_tokens": 16}}
    run = MAS(oxy, approver=lambda node: True).start(oxy.name, request)
    try:
        error = run.wait(MODEL_SECONDS).error
    except TimeoutError:
        return Finding(subject, "problem", f"No answer came {place} in {MODEL_SECONDS} s.")
    finally:
        run.cancel()
    # A reasoning model may spend those few tokens on thought, which still shows that it works.
    if error is not None and "finish_reason: length" not in error:
        return Finding(subject, "problem", error.message)
    return Finding(subject, "ok", f"{oxy.model} answers {place}.")
