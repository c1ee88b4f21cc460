"""What the calls inside the trials say of each suspect, whether or not those trials passed.

A clue only decides where to look first. It never names a call.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from oxynb.evolve.blame.remedies import Remedy
from oxynb.evolve.blame.scene import Scene
from oxynb.evolve.blame.trial import Change, Trial
from oxynb.records.node import Node

CLEARED = 0.02
REPEATS_ITSELF = 0.2  # how often the remedy gives the culprit's result again, beside other calls'


def suspicion(
    scene: Scene, trials: Mapping[Change, list[Trial]], remedy: Remedy, suspects: Sequence[Node]
) -> list[float]:
    """How much likelier each is to be the cause than a call about which nothing is known."""
    cleared, same, other = set[int](), Counter[int](), Counter[int]()
    every = [(change, trial) for change in trials for trial in trials[change]]
    for change, trial in every:
        last_mended = max((scene.suspects[n].closed or 0 for n in change.mended), default=0)
        for number, now in trial.places.items():
            then, result = scene.suspects[number], scene.result_key(now)
            is_as_before = result == scene.result_key(then)
            is_remedied = change.remedy is remedy and number in change.mended
            right = None if remedy.from_the_end or is_remedied else remedy.in_passing(then)
            # A later call that was mended may have made up for it.
            is_exposed = change.remedy.from_the_end or (then.closed or 0) > last_mended
            is_harmless = trial.passed and is_as_before and is_exposed
            # One that comes right by itself only carried on another's mistake.
            if is_harmless or (right and result == scene.result_key(right)):
                cleared.add(number)
            if is_remedied and now in trial.asked and scene.input_key(now) == scene.input_key(then):
                (same if is_as_before else other)[number] += 1
    # A new result says little where most calls get one, as with a model that writes prose.
    usually = (other.total() + 1) / (other.total() + same.total() + 2)
    for_culprit = 1 - REPEATS_ITSELF * (1 - usually)
    return [
        CLEARED ** (n in cleared) * REPEATS_ITSELF ** same[n] * (for_culprit / usually) ** other[n]
        for n in (node.number for node in suspects)
    ]
