"""A learner who presses Stop at every pause, and then tries the exercises in no fixed order."""

import itertools
import os
import random
import re

from nbformat.v4 import new_code_cell

from tests.course.attempts import ATTEMPTS
from tests.course.lessons import as_new, exercises, tagged, verdicts
from tests.support.kernels import text_of

SEEDS = range(int(os.environ.get("OXYNB_COURSE_SEEDS", "1")))


def careless(lesson):
    """Each check's cell notes the attempt before it, and the fault that it should find."""
    notebook, cells = as_new(lesson), []
    for cell in notebook.cells:
        cells.append(cell)
        if paused := re.match(r"(?s)%.*(?:--background|--break \w+) -o (\w+)", cell.source):
            cells.append(new_code_cell("{0}.wait_for_pause(); {0}.cancel()".format(paused[1])))
            cells.append(new_code_cell(f"{paused[1]}.wait();"))
        if tagged([cell], "check"):
            cell.metadata.update(attempt=cells[-2].source, fault="✗")
    for seed in SEEDS:
        for source, check, fault in _shuffled(lesson, random.Random(f"{lesson.stem} {seed}")):
            notes = {"tags": ["check"], "attempt": source, "fault": fault}
            cells += [new_code_cell(source), new_code_cell(check, metadata=notes)]
    notebook.cells = cells
    return notebook


def _shuffled(lesson, rng):
    """The attempts at all its exercises, mixed, with each exercise's own in their order."""
    queues = [_alternating(exercise, rng) for exercise in exercises(lesson)]
    while queues := [queue for queue in queues if queue]:
        yield rng.choice(queues).pop(0)


def _alternating(exercise, rng):
    """Every wrong attempt comes after a right one, and every right one after a wrong one."""
    title, starter, check, solution = exercise
    rights, wrongs = [(solution, check, "")], [(starter, check, "✗")]
    for attempt in ATTEMPTS[title]:
        if attempt.fault:
            wrongs.append((attempt.source(solution), check, f"✗ {attempt.fault}"))
        else:
            rights.append((attempt.source(solution), check, ""))
    rng.shuffle(rights)
    rng.shuffle(wrongs)
    return [each for pair in zip(itertools.cycle(rights), wrongs) for each in pair]


def misjudged(cells):
    """The attempts that got the wrong verdict, or failed for another reason than their own."""
    return [
        f"{cell.metadata.attempt}\n→ {text_of(cell)}"
        for cell in tagged(cells, "check")
        if verdicts([cell]) != ["Not yet" if cell.metadata.fault else "Passed"]
        or cell.metadata.fault not in text_of(cell)
    ]
