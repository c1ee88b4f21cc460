"""The proof: forks with the change, against forks with none."""

from __future__ import annotations

from oxynb.evolve.blame.laboratory import Laboratory
from oxynb.evolve.blame.remedies import Remedy
from oxynb.evolve.blame.trial import Change
from oxynb.evolve.blame.verdict import Proof
from oxynb.evolve.statistics import chance_of_lead
from oxynb.records.node import Node

MOST_CALLS = 3  # that must change together
# Three forks that pass against three that fail would come about by chance one time in 20.
PROOF_FORKS, BY_CHANCE = 3, 0.05
BY_CHANCE_IF_FLAKY = 0.01  # stricter, since the counts are looked at again after each pair
MOST_CONTROLS = 15


async def prove(lab: Laboratory, remedy: Remedy, nodes: list[Node]) -> Proof | None:
    change = Change(remedy, frozenset(node.number for node in nodes))
    if (passing := lab.passing(change)) is None or not change.mended <= passing.places.keys():
        return None
    # A change has later calls made again, which may be all that it does. So a control does too.
    made = frozenset(number for number, node in passing.places.items() if node in passing.live)
    control = Change(lab.again, frozenset(), afresh=made - change.mended, at=change.mended)
    listed = " and ".join(f"node {node.number}" for node in nodes)
    with_it, without = (change, f"proof: {listed}, {remedy}"), (control, "control: no change")
    wanted = [
        each for each in (without, with_it) for _ in range(PROOF_FORKS - lab.count(each[0]).forks)
    ]
    while True:
        if wanted and lab.forks_left:
            await lab.run(*wanted)
        changed, controls = lab.count(change), lab.count(control)
        chance = chance_of_lead(*changed, *controls)
        is_clear = chance <= (BY_CHANCE_IF_FLAKY if controls.passed else BY_CHANCE)
        is_no_better = controls.passed * changed.forks >= changed.passed * controls.forks
        if is_clear or is_no_better or not lab.forks_left or controls.forks >= MOST_CONTROLS:
            break
        wanted = [without, with_it] if controls.forks >= changed.forks else [without]
    if not is_clear and (controls.passed or controls.forks < PROOF_FORKS):
        return None
    return Proof(nodes, passing, str(remedy), changed, controls, chance)
