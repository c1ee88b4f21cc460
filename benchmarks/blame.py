"""Blame on 200 seeded systems, each with one planted fault. The models are scripts.

Run: python -m benchmarks.blame [exact] [slips] [innocent] [optimiser]
"""

import argparse
import itertools
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from oxynb import Node, Run, blame, optimize
from oxynb.evolve.blame.calls import result_key
from tests.support.five_agents import JOBS, NUMBERS, five_agents
from tests.support.planted import SHAPES, System, site_of_node

FEWEST, MOST = 10, 200  # calls
SLIPS = 0.05
# The fault, and what blame is given to mend it with.
FAULTS = ("model, against=", "model, llm=", "tool, against=", "model once, nothing")


def systems(count: int) -> Iterator[tuple[System, Run, str, str]]:
    """With a run that passed, its shape and its fault. Sizes are even on a logarithmic scale."""
    for seed in range(count):
        shape, fault, dice = SHAPES[seed % 4], FAULTS[seed // 4 % 4], random.Random(seed)
        while True:
            size = round(FEWEST * (MOST / FEWEST) ** dice.random())
            system = System(dice.random(), shape, size)
            passing = system.run()
            has_tool = any(node.name in ("mix", "draw") for node in passing.nodes)
            if FEWEST <= len(passing.nodes) <= MOST and has_tool:
                break
        yield system, passing, shape, fault


@dataclass
class Case:
    groups: tuple[str, ...]
    is_right: bool
    is_wrong: bool  # it named another call
    forks: int
    is_within_bound: bool
    last_call: bool
    first_to_differ: bool


def work_of(run: Run) -> list[Node]:
    return sorted((n for n in run.nodes if n.kind in ("llm", "tool")), key=lambda n: n.closed or 0)


def planted_case(system: System, passing: Run, shape: str, fault: str, slips: float) -> Case:
    run, planted = system.plant(passing, "tool" if fault.startswith("tool") else "llm")
    system.slips, system.fault = slips, None if "once" in fault else system.fault
    given: dict[str, Any] = {"against": passing} if "against" in fault else {}
    given |= {"llm": "strong"} if "llm" in fault else {}
    effects = system.effects.total()
    verdict = blame(system.mas, run, expected=passing.output, progress=False, **given)
    assert system.effects.total() == effects, "A tool that is not repeatable ran again."
    assert not verdict.nodes or (verdict.fork and verdict.fork.output == passing.output)

    then = {site_of_node(node): result_key(node) for node in work_of(passing)}
    differing = (node for node in work_of(run) if result_key(node) != then[site_of_node(node)])
    size, forks = len(run.nodes), len(verdict.trials)
    band = "10 to 29 calls" if size < 30 else "30 to 79 calls" if size < 80 else "80 to 200 calls"
    return Case(
        ("all", shape, fault, band),
        verdict.node is planted,
        bool(verdict.nodes) and verdict.node is not planted,
        forks,
        forks <= 2 * math.log2(size) + 6,
        work_of(run)[-1] is planted,
        next(differing) is planted,
    )


def planted(count: int, slips: float) -> None:
    groups = defaultdict[str, list[Case]](list)
    for each in systems(count):
        case = planted_case(*each, slips)
        for group in case.groups:
            groups[group].append(case)
    print(f"\nEach model turn slips {slips:.0%} of the time. No tool with effects ran again.")
    print(
        "| | Systems | Right | Another call | Median forks | Most | In bound | Last | First diff |"
    )
    for group in ["all", *SHAPES, *FAULTS, *sorted(g for g in groups if g.endswith("calls"))]:
        cases = groups[group]

        def share(what: str, cases: list[Case] = cases) -> str:
            return f"{statistics.fmean(getattr(case, what) for case in cases):.1%}"

        forks = [case.forks for case in cases]
        cells = [group, len(cases), share("is_right"), share("is_wrong")]
        cells += [statistics.median(forks), max(forks), share("is_within_bound")]
        print(
            "|", " | ".join(map(str, [*cells, share("last_call"), share("first_to_differ")])), "|"
        )


def innocent(count: int) -> None:
    """Runs in which no call is at fault. The last two kinds fail all the same."""
    outcomes = defaultdict[str, list[str]](list)
    for number, (system, passing, _, fault) in enumerate(systems(count)):
        kind = ("it passes", "the expected answer is wrong", "a flow's own code is flaky")[
            number % 3
        ]
        system.wording, system.flakiness = 1, 1.0 * ("flaky" in kind)
        run, effects = system.run(), system.effects.total()
        system.flakiness /= 2
        system.slips = SLIPS * (number // 3 % 2)
        expected = "-1" if "wrong" in kind else passing.output
        given: dict[str, Any] = {"llm": "strong"} if "nothing" not in fault else {}
        given |= {"against": passing} if "against" in fault and "wrong" not in kind else {}
        verdict = blame(system.mas, run, expected=expected, progress=False, **given)
        assert system.effects.total() == effects, "A tool that is not repeatable ran again."
        outcomes[kind].append(verdict.outcome)
    print("\nWith no faulty call. Half of these have models that slip.")
    for kind, found in outcomes.items():
        print(f"{kind}: " + ", ".join(f"{found.count(each)} {each}" for each in sorted({*found})))


def optimiser() -> None:
    """Runs until a candidate scores 100%. Blame's forks count as runs, and so do the rewrites."""
    print("\n| The rewriter mends | It spoils a good prompt | Without blame | With blame |")
    for mends, spoils in itertools.product((1.0, 0.5), (0.0, 0.25, 0.5)):
        cells = [f"{mends:.0%}", f"{spoils:.0%}"]
        for with_blame in (False, True):
            spent = []
            for seed, vague in enumerate([*JOBS] * 8):
                mas = five_agents(vague, mends=mends, spoils=spoils, seed=seed)
                settings = {"llm": "strong", "seed": seed, "budget": 600, "blame": with_blame}
                found = optimize(mas, "line", NUMBERS, components=JOBS, progress=False, **settings)
                assert found.after and found.after.score == 1
                spent.append(found.best.spent)
            cells.append(f"{statistics.fmean(spent):.1f}")
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["exact", "slips", "innocent", "optimiser"])
    parser.add_argument("--systems", type=int, default=200)
    args = parser.parse_args()
    parts = {
        "exact": lambda: planted(args.systems, 0.0),
        "slips": lambda: planted(args.systems, SLIPS),
        "innocent": lambda: innocent(args.systems),
        "optimiser": optimiser,
    }
    for part in args.parts:
        parts[part]()


if __name__ == "__main__":
    main()
