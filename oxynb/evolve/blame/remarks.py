"""What a verdict says besides its finding: what held the search back, and what to try next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from oxynb.adapters.cell import WatchedCell
from oxynb.evolve.blame.calls import owner_of
from oxynb.evolve.blame.proof import BY_CHANCE
from oxynb.evolve.blame.scene import Scene, is_a_person
from oxynb.evolve.blame.verdict import Outcome, Verdict
from oxynb.evolve.scorers import text_of
from oxynb.records.node import CONVERSATION
from oxynb.records.values import excerpt


def remarks_on(verdict: Verdict, outcome: Outcome, scene: Scene) -> Iterator[str]:
    if verdict.proof and verdict.proof.p_value > BY_CHANCE:
        chance = verdict.proof.p_value
        yield f"So few forks passed that this may be luck (p = {chance:.2f}). Give it more budget."
    yield from _held_back(verdict, scene)
    if outcome != "outdated" and (changes := changes_since(verdict, scene)):
        yield f"{changes} The forks use the system as it is now."
    for node in verdict.nodes:
        if node.kind == "tool" and scene.trace.children[node.number]:
            yield f"{node.name} makes calls of its own. Allow it to run, to search those too."
    if outcome == "nothing" and not any(trial.passed for trial in verdict.evidence):
        yield from _near_misses(verdict)
    if verdict.run.starting_scopes.get(CONVERSATION):
        yield "Only this turn of the session was searched. An earlier one may hold the mistake."
    if runs_a_cell(scene):
        yield "The cell ran again in each fork, so its variables now hold the last fork's values."
    if any(run.practice for run in (verdict.run, *verdict.trials)):
        yield "The practice model took part, so this says nothing about a real model."


def runs_a_cell(scene: Scene) -> bool:
    return isinstance(scene.mas[scene.run.name], WatchedCell)


def changes_since(verdict: Verdict, scene: Scene) -> str:
    """The first fork runs everything again. Until a result differs, it should ask the same."""
    for number, now in verdict.evidence[0].places.items():
        then = scene.suspects[number]
        if then.kind == "llm" and then.model != now.model:
            return f"{then.name} was {then.model or 'another model'} when this run was made."
        if then.kind == "llm" and scene.input_key(then) != scene.input_key(now):
            owner = owner_of(then, scene.trace).name
            return f"The prompt, tools or examples of {owner} have changed since this run."
        if scene.result_key(then) != scene.result_key(now):
            break
    return ""


def _held_back(verdict: Verdict, scene: Scene) -> Iterator[str]:
    proof = verdict.proof.trial if verdict.proof else None
    trials = [trial for trial in verdict.evidence if trial is proof or not trial.passed]
    held = {node.name: node for trial in trials for node in trial.held_back}
    for name, node in held.items():
        fate = "gave a result that was recorded for another input" if node.simulated else "failed"
        if proof and any(each.name == name for each in proof.held_back):
            where = f"Even in the fork that passes, it {fate}."
        else:
            where = f"In some forks it {fate}" + ", which may hide an earlier cause" * bool(proof)
            where += "."
        if name in scene.mas and is_a_person(scene.mas[name]):
            yield f"{name} is a person, and was not asked. {where}"
        else:
            yield f"{name} was not run. {where} If running it again is harmless, allow it."


def _near_misses(verdict: Verdict) -> Iterator[str]:
    runs, goal = verdict.trials, verdict.goal
    for error, count in Counter(str(run.error) for run in runs if run.error).most_common(1):
        yield f"{count:,} of the forks failed with {excerpt(error, 300)}"
    if goal.scorer and goal.scorer.name == "exact":
        wanted = text_of(goal.item.expected).casefold()
        answers = [text_of(run.nodes[0].output) for run in runs if run.status == "done"]
        if close := [answer for answer in answers if wanted in answer.casefold()]:
            yield (
                f"A fork answered {excerpt(close[0], 100)!r}, which is not exactly that. "
                "Try the scorer contains."
            )
