"""What a verdict says besides its finding: what held the search back, and what to try next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from oxynb.bank.bank import Bank
from oxynb.base.errors import NotFound
from oxynb.evolve.blame.proof import BY_CHANCE
from oxynb.evolve.blame.trial import Scene
from oxynb.evolve.blame.verdict import Outcome, Verdict
from oxynb.evolve.scorers import text_of
from oxynb.evolve.versions import text_in_force
from oxynb.records.values import excerpt
from oxynb.runtime.revisions import Target


def remarks_on(verdict: Verdict, outcome: Outcome, scene: Scene) -> Iterator[str]:
    if verdict.proof and verdict.proof.p_value > BY_CHANCE:
        chance = verdict.proof.p_value
        yield f"So few forks passed that this may be luck (p = {chance:.2f}). Give it more budget."
    yield from _held_back(verdict)
    yield from _changed_prompts(scene)
    for node in verdict.nodes:
        if node.kind == "tool" and scene.trace.children[node.number]:
            yield f"{node.name} makes calls of its own. Allow it to run, to search those too."
    if outcome == "nothing":
        yield from _near_misses(verdict)
    if any(run.practice for run in (verdict.run, *verdict.trials)):
        yield "The practice model took part, so this says nothing about a real model."


def _held_back(verdict: Verdict) -> Iterator[str]:
    """Of the proof, if there is one, since that is what the verdict rests on."""
    trials = [verdict.proof.trial] if verdict.proof else verdict.evidence
    fates = {True: "got a result that was recorded for another input", False: "failed"}
    for is_simulated, fate in fates.items():
        held = (node for trial in trials for node in trial.held_back)
        for name in dict.fromkeys(node.name for node in held if node.simulated == is_simulated):
            where = "the fork that passes" if verdict.proof else "some forks"
            yield (
                f"{name} may not run in a trial, so in {where} it {fate}. If running it again is "
                "harmless, allow it, or define it as repeatable."
            )


def _changed_prompts(scene: Scene) -> Iterator[str]:
    if not isinstance(bank := scene.mas.bank, Bank):
        return
    try:
        versions = bank.prompts_of(scene.run)
    except NotFound:
        return
    for version in (each for each in versions if each.name in scene.mas):
        if text_in_force(scene.mas, Target(version.name, version.part)) != version.text:
            yield f"The {version.part} of {version.name} has changed since. Trials use the new one."


def _near_misses(verdict: Verdict) -> Iterator[str]:
    runs, goal = [trial.run for trial in verdict.evidence], verdict.goal
    errors = Counter(str(run.error) for run in runs if run.error and run.error != verdict.run.error)
    for error, count in errors.most_common(1):
        yield f"{count:,} of the forks failed with {excerpt(error, 300)}"
    if goal.scorer and goal.scorer.name == "exact":
        wanted = text_of(goal.item.expected).casefold()
        answers = [text_of(run.nodes[0].output) for run in runs if run.status == "done"]
        if close := [answer for answer in answers if wanted in answer.casefold()]:
            yield (
                f"A fork answered {excerpt(close[0], 100)!r}, which is not exactly that. "
                "Try the scorer contains."
            )
