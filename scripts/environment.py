"""Makes .venv and installs oxynb in it. Any Python 3 can run this, on any system."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV, TOOLS = ROOT / ".venv", ROOT / ".tools"


def programs_of(venv: Path) -> Path:
    return venv / ("Scripts" if os.name == "nt" else "bin")


def python_of(venv: Path) -> str:
    return str(programs_of(venv) / "python")


def works(*command: str) -> bool:
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


def _recent_python() -> list[str]:
    named = [[f"python3.{minor}"] for minor in (13, 12, 11, 14)]
    for python in ([sys.executable], *named, ["py", "-3"]):
        if works(*python, "-c", "import sys; sys.exit(sys.version_info < (3, 11))"):
            return python
    sys.exit("oxynb needs Python 3.11 or later. Install it, then run this again.")


def install(venv: Path, name: str, *arguments: str, python: str | None = None) -> None:
    """Run `pip install` there, unless it has been done since pyproject.toml last changed."""
    if not works(python_of(venv), "-m", "pip", "--version"):
        maker = [python] if python else _recent_python()
        subprocess.run([*maker, "-m", "venv", "--clear", str(venv)], check=True)
    stamp, wanted = venv / f"installed-{name}", bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing oxynb ({name}) in {venv}. The first time takes a few minutes.", flush=True)
    pip = [python_of(venv), "-m", "pip", "install", "--quiet", *arguments]
    if subprocess.run(pip, cwd=ROOT).returncode:
        sys.exit("pip could not install it. Its reason is above.")
    stamp.write_bytes(wanted)


def put_on_path(*folders: Path) -> None:
    os.environ["PATH"] = os.pathsep.join(
        [str(programs_of(VENV)), os.environ["PATH"], *map(str, folders)]
    )


def hand_over(*arguments: str, folder: Path = ROOT) -> None:
    """Run .venv's Python in place of this process, so that Ctrl+C is its own to handle."""
    command = [python_of(VENV), *arguments]
    os.chdir(folder)
    if os.name != "nt":
        os.execv(command[0], command)
    child = subprocess.Popen(command)  # Windows has no exec
    while True:
        try:
            sys.exit(child.wait())
        except KeyboardInterrupt:
            continue
