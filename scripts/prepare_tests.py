"""Gets the real programs that the tests use, where it can, and names those that it cannot."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from environment import ROOT, TOOLS, VENV, install, put_on_path, python_of, works

# By the program that shows it to be there.
FROM_DEBIAN = {
    "chromium": ["chromium", "fonts-liberation"],
    "firefox-esr": ["firefox-esr"],
    "WebKitWebDriver": ["webkit2gtk-driver"],
    "Xvfb": ["xvfb"],
    "dot": ["graphviz"],
    "initdb": ["postgresql"],
}
# By program: its folder in .tools, its package, and the tests that need it.
FROM_CONDA = {
    "dot": ("dot", "graphviz", "the picture exports"),
    "ollama": ("ollama", "ollama=*=cpu*", "the tests on a real model"),
    "initdb": ("postgres", "postgresql", "the tests on PostgreSQL"),
    "npm": ("node", "nodejs", "the bundle, accessibility and JupyterHub tests"),
    "geckodriver": ("geckodriver", "geckodriver", "the test in Firefox"),
    "python3.11": ("python3.11", "python=3.11", "the tests of the wheel and the oldest versions"),
    "python3.13": ("python3.13", "python=3.13", "the test of the wheel on it"),
}
# With the oldest dependencies goes Colab's kernel, and a front end that has its ipywidgets 7.
BESIDE_THE_OLDEST = ("ipykernel==6.17.1", "notebook==6.5.7", "nbclient", "pytest", "pytest-timeout")


def found(program: str) -> str | None:
    others = [*TOOLS.glob("*/bin"), *Path("/usr/lib/postgresql").glob("*/bin")]
    for path in (os.pathsep.join(map(str, others)), None):
        # Python is run as well, since a pyenv shim exists even where it cannot run.
        if (file := shutil.which(program, path=path)) and (
            not program.startswith("python") or works(file, "-c", "")
        ):
            return file
    return None


def lacks(what: str, tests: str) -> None:
    print(f"Could not get {what}, so {tests} will be skipped.", file=sys.stderr)


def succeeds(*command: str, folder: Path = ROOT) -> bool:
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.DEVNULL).returncode == 0


def from_debian() -> None:
    wanted = [
        each for name, packages in FROM_DEBIAN.items() if not found(name) for each in packages
    ]
    if wanted and found("apt-get") and os.geteuid() == 0 and succeeds("apt-get", "update", "-qq"):
        succeeds("apt-get", "install", "-y", "-qq", "--no-install-recommends", *wanted)


def from_conda() -> None:
    conda = next(filter(None, map(found, ("micromamba", "mamba", "conda"))), None)
    for program, (folder, package, tests) in FROM_CONDA.items():
        where = ("--prefix", str(TOOLS / folder), "--override-channels", "-c", "conda-forge")
        if not found(program) and not (conda and succeeds(conda, "create", "-yq", *where, package)):
            lacks(f"{program} (install it, or micromamba)", tests)


def from_npm() -> None:
    lock, stamp = ROOT / "js/package-lock.json", ROOT / "js/node_modules/.installed"
    if (npm := found("npm")) and not (stamp.exists() and stamp.read_bytes() == lock.read_bytes()):
        if succeeds(npm, "ci", "--silent", folder=ROOT / "js"):
            shutil.copyfile(lock, stamp)
        else:
            lacks("the npm packages (run npm ci in js/)", FROM_CONDA["npm"][2])


def oldest_versions() -> None:
    """An environment with each dependency at exactly the floor that pyproject.toml gives it."""
    text = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    listed = text.partition("\ndependencies = [")[2].partition("\n]")[0]
    floors = [f"{name}=={floor}" for name, floor in re.findall(r'"([\w-]+)>=([\d.]+)', listed)]
    if python := found("python3.11"):
        packages = ("--editable", ".", *floors, *BESIDE_THE_OLDEST)
        try:
            install(TOOLS / "oldest/env", "oldest", *packages, python=python)
        except SystemExit:
            lacks("the oldest versions", "the tests on them")


def prepare() -> None:
    TOOLS.mkdir(exist_ok=True)
    put_on_path(TOOLS / "node/bin", TOOLS / "dot/bin")
    with ThreadPoolExecutor() as meanwhile:
        packages = meanwhile.submit(install, VENV, "dev", "--editable", ".[dev]")
        from_debian()
        from_conda()
        from_npm()
        oldest_versions()
        packages.result()
    python = python_of(VENV)
    has_chromium = found("chromium") or found("chromium-browser")
    if not (has_chromium or succeeds(python, "-m", "playwright", "install", "chromium")):
        lacks("Chromium", "the browser tests")
    alone = ("--quiet", "--no-deps", "--target", str(kernel := TOOLS / "ipykernel6"))
    if not (kernel.exists() or succeeds(python, "-m", "pip", "install", *alone, "ipykernel<7")):
        lacks("ipykernel 6", "the tests on it")


if __name__ == "__main__":
    prepare()
