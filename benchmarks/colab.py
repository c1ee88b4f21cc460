"""oxynb among the packages that Colab pins, on Python 3.13. It is not Colab's own page.

Run: python -m benchmarks.colab [--pins ../shared/data/colab/pins.txt] [--folder DIR]

It needs uv, and downloads PyTorch. It builds the part of Colab's runtime that oxynb can touch,
installs oxynb there as docs/install.md says, and runs every lesson and the quickstart's buttons.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.course import lessons
from tests.support.classic import do_the_quickstart
from tests.support.kernels import execute
from tests.support.lab import chromium
from tests.support.needs import ROOT

EXTRAS = "mcp,a2a,postgres,embed,learn,local,excel,pdf,docx,optimize,dask,serve,otel,finetune"
# Colab has these too, and a notebook needs them. PyTorch comes from a URL there, so it has no pin.
RUNTIME = ("pip", "ipykernel", "notebook", "nbclient", "matplotlib", "pandas", "torch")


def run(*command: object, given: str | None = None) -> str:
    words = [*map(str, command)]
    return subprocess.run(words, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def versions(text: str) -> dict[str, str]:
    found = re.findall(r"(?m)^([\w.-]+)==(\S+)", text)
    return {re.sub(r"[-_.]+", "-", name).lower(): version for name, version in found}


def build_runtime(folder: Path, pins: Path) -> Path:
    """With each pinned package that oxynb or its extras would bring, at its pin."""
    uv, python = (sys.executable, "-m", "uv", "--quiet"), folder / "env/bin/python"
    run(*uv, "venv", "--clear", "--python", "3.13", folder / "env")
    wanted = "\n".join([f"{ROOT}[{EXTRAS}]", *RUNTIME])
    needed = versions(run(*uv[:-1], "pip", "compile", "-", "-p", python, "-c", pins, given=wanted))
    pinned = needed.keys() & versions(pins.read_text()).keys()
    run(*uv, "pip", "install", "-p", python, "-c", pins, *RUNTIME, *sorted(pinned))
    return python


def install(python: Path, pins: Path) -> bool:
    pinned, pip = versions(pins.read_text()), (python, "-m", "pip")

    def frozen() -> str:
        return run(*pip, "list", "--format=freeze")

    (own_pins := python.parents[2] / "pins.txt").write_text(frozen())
    is_kept = True
    for what, arguments in {
        "oxynb": [ROOT],
        "oxynb with its extras": ["-c", own_pins, f"{ROOT}[{EXTRAS}]"],
    }.items():
        run(*pip, "install", "--quiet", *arguments)
        present = {name: v for name, v in versions(frozen()).items() if name in pinned}
        moved = {name: v for name, v in present.items() if v != pinned[name]}
        print(f"{what}: {len(moved)} of {len(present)} pinned packages moved", moved or "")
        is_kept &= not moved
    return is_kept


def run_lessons(python: Path, folder: Path) -> bool:
    spec = folder / "jupyter/kernels/colab/kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "Colab", "language": "python"}))
    os.environ["JUPYTER_PATH"] = str(folder / "jupyter")
    all_pass = True
    for lesson in lessons.LESSONS:
        work = tempfile.mkdtemp(dir=folder)
        cells = execute(lessons.solved(lesson), work, kernel_name="colab", timeout=1800)
        verdicts, complaints = lessons.verdicts(cells), lessons.complaints(cells)
        passed = verdicts.count("Passed")
        print(
            f"{lesson.stem}: {passed} of {len(verdicts)} exercises pass",
            complaints or "",
            flush=True,
        )
        all_pass &= passed == len(verdicts) and not complaints
    return all_pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pins", type=Path, default=ROOT.parent / "shared/data/colab/pins.txt")
    parser.add_argument("--folder", type=Path, help="where to build it (default: a temporary one)")
    args = parser.parse_args()
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or each old kernel prints a warning
    os.environ.pop("PYTHONPATH", None)  # the installed copy is what is tested
    with tempfile.TemporaryDirectory() as temporary:
        (folder := (args.folder or Path(temporary)).resolve()).mkdir(exist_ok=True)
        python = build_runtime(folder, args.pins)
        holds = install(python, args.pins) & run_lessons(python, folder)
        with chromium() as browser:
            do_the_quickstart(str(python), browser, Path(tempfile.mkdtemp(dir=folder)))
        print("The quickstart was paused, edited, resumed, forked and rated, on ipywidgets 7.7.")
    sys.exit(not holds)


if __name__ == "__main__":
    main()
