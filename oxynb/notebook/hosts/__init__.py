"""What differs between front ends. `base.Host` is the interface, and the least that one can do."""

from __future__ import annotations

import sys

from IPython.core.getipython import get_ipython

from oxynb.notebook.hosts.base import Host
from oxynb.notebook.hosts.colab import Colab
from oxynb.notebook.hosts.jupyter import Jupyter
from oxynb.notebook.hosts.marimo import Marimo

_TERMINAL, _JUPYTER, _COLAB, _MARIMO = Host(), Jupyter(), Colab(), Marimo()


def current_host() -> Host:
    if hasattr(get_ipython(), "kernel"):
        return _COLAB if "google.colab" in sys.modules else _JUPYTER
    if "marimo" in sys.modules and sys.modules["marimo"].running_in_notebook():
        return _MARIMO
    return _TERMINAL
