"""What oxynb's runtime costs, beside its peers'.

Run: python -m benchmarks.speed. It installs each system in an environment of its own, under
.tools/peers, prints the tables of docs/performance.md, and draws its plot.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed_plot import draw

ROOT = Path(__file__).parents[1]
PLOT = ROOT / "docs" / "images" / "performance.png"
WORKLOADS = ("loop", "long", "fanout", "tree", "start")
STORED = WORKLOADS[:3]
ENVIRONMENTS = {
    "oxynb": ["--editable", str(ROOT)],
    "openai-agents": ["openai-agents"],
    "langgraph": ["langgraph", "langgraph-checkpoint-sqlite"],
    "pydantic-ai-slim": ["pydantic-ai-slim"],
    "oxygent": ["oxygent", "python-dotenv", "mcp<2"],
}
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
}


class System(NamedTuple):
    label: str
    module: str  # in benchmarks.systems
    environment: str
    workloads: tuple[str, ...] = WORKLOADS


FLOOR = System("bare asyncio", "bare", "oxynb")
OURS = (
    System("oxynb, traced in memory", "ours", "oxynb"),
    System("oxynb, committed to the bank", "ours_banked", "oxynb", STORED),
)
PEERS = (
    System("openai-agents", "with_openai_agents", "openai-agents"),
    System("langgraph", "with_langgraph", "langgraph"),
    System("langgraph, with SQLite", "with_langgraph_sqlite", "langgraph", STORED),
    System("pydantic-ai-slim", "with_pydantic_ai", "pydantic-ai-slim"),
    System("oxygent", "with_oxygent", "oxygent"),
)
SYSTEMS = (FLOOR, *OURS, *PEERS)

Timings = dict[str, dict[str, float]]  # seconds, by a system's label and by workload


def python_of(environment: str) -> Path:
    folder = ROOT / ".tools" / "peers" / environment
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not stamp.exists():
        print(f"Installing {environment}", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", *ENVIRONMENTS[environment]], check=True
        )
        stamp.touch()
    return python


def output_of(environment: str, *arguments: str) -> str:
    """From a fresh process in an empty folder, which is given no key and caches its bytecode."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [python_of(environment), *arguments],
            cwd=folder,
            env={"PYTHONPATH": str(ROOT), "PATH": os.defpath, "HOME": folder, **NO_TELEMETRY},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise SystemExit(f"{' '.join(arguments)} failed.\n{done.stderr[-3000:]}")
    return done.stdout


def version_of(environment: str) -> str:
    ask = f"from importlib.metadata import version; print(version({environment!r}))"
    return f"{environment} {output_of(environment, '-c', ask).strip()}"


def seconds_for(system: System, workload: str) -> float:
    printed = output_of(
        system.environment, "-m", "benchmarks.systems.worker", system.module, workload
    )
    return float(printed.splitlines()[-1])


def best_of(rounds: int) -> Timings:
    """The systems take turns, so that a busy minute does not fall on one of them alone."""
    output_of("oxynb", "-m", "compileall", "-q", str(ROOT / "oxynb"), str(ROOT / "benchmarks"))
    best: Timings = defaultdict(dict)
    for number in range(1, rounds + 1):
        for workload in WORKLOADS:
            print(f"Round {number}, {workload}: load {os.getloadavg()[0]:.2f}", file=sys.stderr)
            for system in (each for each in SYSTEMS if workload in each.workloads):
                seconds, own = seconds_for(system, workload), best[system.label]
                own[workload] = min(seconds, own.get(workload, seconds))
    return best


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def print_tables(best: Timings) -> None:
    def print_head(title: str) -> None:
        print()
        print_row(title, *WORKLOADS)
        print("|---" + "|---:" * len(WORKLOADS) + "|")

    print_head("Milliseconds")
    for label, own in best.items():
        shown = {name: f"{1e3 * s:,.{2 if s < 0.01 else 0}f}" for name, s in own.items()}
        print_row(label, *(shown.get(workload, "") for workload in WORKLOADS))
    print_head("Times as fast as the fastest peer")
    fastest = {
        workload: min(best[peer.label][workload] for peer in PEERS if workload in peer.workloads)
        for workload in WORKLOADS
    }
    for system in OURS:
        ratios = {name: f"{fastest[name] / s:.1f}" for name, s in best[system.label].items()}
        print_row(system.label, *(ratios.get(workload, "") for workload in WORKLOADS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the best of these")
    rounds = parser.parse_args().rounds
    print(", ".join(map(version_of, ENVIRONMENTS)))
    best = best_of(rounds)
    print_tables(best)
    draw(best, WORKLOADS, ours=[system.label for system in OURS], file=PLOT)


if __name__ == "__main__":
    main()
