"""Learning from 50 and 150 labels: chosen by `select` or at random, and with or without a pool.

Run: python -m benchmarks.learning --data DIR [domains] [intents] [taxonomy] [PART …]
The further parts are workbench, setfit and scale.
The folder holds CLINC150's train.csv and val.csv, with the columns text, domain and intent.
The part `taxonomy` reads --taxonomy FILE, with one "A > B > C" path a line.
"""

import argparse
import csv
import random
import resource
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from oxynb import MAS, Bank, Classifier, Workflow, evaluate, select
from oxynb.learning.baseline import nearest_labels

POOL = 3_000
SIZES = (50, 150)
ROUNDS = (20, 30, 40, 50, 75, 100, 125, 150)  # the number of labels after each
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
SLIPS = 8  # labels that are made wrong, of the last round's total
OURS = "Chosen in rounds, Classifier"

Truth = dict[str, str]  # a label for each text


class Task(NamedTuple):
    """A label in `pool` is looked at only once its text has been chosen."""

    pool: Truth
    scored: Truth
    labels: list[str]
    seed: int

    def pairs(self, texts: list[str]) -> list[tuple[str, str]]:
        return [(text, self.pool[text]) for text in texts]

    def accuracy(self, labels: list[str]) -> float:
        return mean(a == b for a, b in zip(labels, self.scored.values(), strict=True))

    def anonymous(self) -> "Task":
        """With labels whose names say nothing."""
        codes = {label: str(number) for number, label in enumerate(self.labels)}
        pool, scored = ({t: codes[label] for t, label in part.items()} for part in self[:2])
        return Task(pool, scored, [*codes.values()], self.seed)


def clinc(args: argparse.Namespace, column: str) -> Iterator[Task]:
    def read(name: str) -> list[tuple[str, str]]:
        with (args.data / name).open(encoding="utf-8", newline="") as lines:
            return [(row["text"], row[column]) for row in csv.DictReader(lines)]

    train, scored = read("train.csv"), dict(read("val.csv"))
    for seed in range(args.seeds):
        pool = dict(random.Random(seed).sample(train, POOL))
        yield Task(pool, scored, sorted({label for _, label in train}), seed)


def taxonomy(args: argparse.Namespace) -> Iterator[Task]:
    """From a category's own name to the department that it is in."""
    lines = args.taxonomy.read_text(encoding="utf-8").splitlines()
    rows = {line.split(" > ")[-1]: line.split(" > ")[0] for line in lines if " > " in line}
    for seed in range(args.seeds):
        mixed = random.Random(seed).sample([*rows.items()], len(rows))
        yield Task(dict(mixed[:POOL]), dict(mixed[POOL:]), sorted({*rows.values()}), seed)


def in_rounds(task: Task, bank: Bank, most: int = SIZES[-1]) -> list[str]:
    chosen = list[str]()
    for size in (each for each in ROUNDS if each <= most):
        known = {"examples": task.pairs(chosen), "labels": task.labels}
        chosen += select([*task.pool], size - len(chosen), **known, seed=task.seed, bank=bank)
    return chosen


def classifier(task: Task, texts: list[str], **options: Any) -> Classifier:
    options = {"pool": [*task.pool], "labels": task.labels, **options}
    return Classifier("router", examples=task.pairs(texts), **options)


def accuracy(task: Task, texts: list[str], bank: Bank, **options: Any) -> float:
    guesses = classifier(task, texts, **options).guess_all(task.scored.keys(), bank=bank)
    return task.accuracy([each.label for each in guesses])


def compare(tasks: Iterator[Task], bank: Bank) -> None:
    scores = defaultdict[str, dict[int, list[float]]](lambda: defaultdict(list))
    guessed = defaultdict[int, list[tuple[float, bool]]](list)
    for task in tasks:
        rounds, nameless = in_rounds(task, bank), task.anonymous()
        at_once = [*select([*task.pool], SIZES[-1], seed=task.seed, bank=bank)]
        blind, drawn = in_rounds(nameless, bank), [*task.pool]
        for n in SIZES:
            guesses = classifier(task, rounds[:n]).guess_all(task.scored.keys(), bank=bank)
            answers = zip(guesses, task.scored.values(), strict=True)
            guessed[n] += [(guess.confidence, guess.label == right) for guess, right in answers]
            for way, texts in (("At random", drawn), ("Chosen at once", at_once)):
                copied = nearest_labels(task.pairs(texts[:n]), task.scored, bank=bank)
                scores[f"{way}, nearest label"][n].append(task.accuracy(copied))
                scores[f"{way}, Classifier"][n].append(accuracy(task, texts[:n], bank))
            scores[OURS][n].append(task.accuracy([each.label for each in guesses]))
            scores["The same, with no pool"][n].append(accuracy(task, rounds[:n], bank, pool=None))
            scores["The same, with numbers as labels"][n].append(
                accuracy(nameless, blind[:n], bank)
            )
    print(f"| Labels | {' | '.join(map(str, SIZES))} |")
    for way, by_size in scores.items():
        print(f"| {way} | {' | '.join(map(spread, by_size.values()))} |")
    for n in SIZES:
        hand_over(n, guessed[n])
    check_by_runs(task, rounds[: SIZES[0]], bank)


def spread(scores: list[float]) -> str:
    return f"{mean(scores):.1%} ({min(scores):.1%} to {max(scores):.1%})"


def hand_over(size: int, guessed: list[tuple[float, bool]]) -> None:
    sure, right = (mean(column) for column in zip(*guessed, strict=True))
    print(f"\n{size} labels: the mean confidence is {sure:.1%}, and {right:.1%} are right.")
    print("| Threshold | Handed over | Its own answers right | All answers right |")
    for threshold in THRESHOLDS:
        if own := [is_right for confidence, is_right in guessed if confidence >= threshold]:
            handed = 1 - len(own) / len(guessed)
            overall = handed + sum(own) / len(guessed)
            print(f"| {threshold} | {handed:.1%} | {mean(own):.1%} | {overall:.1%} |")


def check_by_runs(task: Task, texts: list[str], bank: Bank) -> None:
    """The tables come from guesses. Real runs, with a fallback that is always right, must agree."""
    rows, router = random.Random(0).sample([*task.scored.items()], 300), classifier(task, texts)
    guesses = zip(router.guess_all([text for text, _ in rows], bank=bank), rows, strict=True)
    foreseen = mean(g.confidence < router.threshold or g.label == row[1] for g, row in guesses)
    router.fallback = "oracle"
    mas = MAS(router, Workflow("oracle", lambda ctx, input: task.scored[input]), bank=bank)
    report = evaluate(mas, "router", rows, progress=False)
    print(f"\n300 runs with a fallback: {report.score:.1%}. By its guesses: {foreseen:.1%}.")


def workbench(tasks: Iterator[Task], bank: Bank) -> None:
    """How near the curve comes to the truth, and how many slips are flagged."""
    points, flags, slips = defaultdict[int, list[Any]](list), list[bool](), 0
    for task in tasks:
        name, pool, labelled = f"router {uuid.uuid4()}", [*task.pool], list[Any]()
        learner = bank.learner(name, pool=pool)
        for size in ROUNDS:
            chosen = select(pool, size - len(labelled), name=name, labels=task.labels, bank=bank)
            for sample in chosen.queue():
                labelled.append(bank.samples.annotate(sample, {"label": task.pool[sample.input]}))
            if size in (ROUNDS[0], *SIZES):
                last = learner.curve()[-1]
                true = accuracy(task, [each.input for each in labelled], bank)
                points[size].append((true, last.expected, last.accuracy))
        chance = random.Random(task.seed)
        for sample in chance.sample(labelled, SLIPS):
            wrong = chance.choice([each for each in task.labels if each != sample.label])
            bank.samples.annotate(sample, {"label": wrong})
        flags += [each.label != task.pool[each.input] for each in learner.suspects()]
        slips += SLIPS
    print("| Labels | True accuracy | Estimated for all traffic | On held-out labels |")
    for size, found in points.items():
        print(f"| {size} | {' | '.join(map(spread, zip(*found, strict=True)))} |")
    print(
        f"{sum(flags)} of {slips} slips are flagged, and so are {flags.count(False)} right labels."
    )


def setfit(tasks: Iterator[Task], bank: Bank) -> None:
    from benchmarks.encoders import SMALL, TorchEmbedder

    before, after = [], []
    for task in tasks:
        texts = in_rounds(task, bank, SIZES[0])
        tuned = TorchEmbedder(SMALL).tuned(task.pairs(texts), task.seed)
        with tempfile.TemporaryDirectory() as scratch:
            after.append(accuracy(task, texts, Bank(scratch, embedder=tuned)))
        before.append(accuracy(task, texts, bank))
    print(f"{SIZES[0]} labels: {spread(before)}. After SetFit's tuning: {spread(after)}.")


def scale(task: Task) -> None:
    """Run it alone, since it reports the peak of the whole process."""
    texts, chance = [*task.pool], random.Random(0)
    pool = [f"{chance.choice(texts)}, order {number}" for number in range(100_000)]
    with tempfile.TemporaryDirectory() as scratch:
        data = Bank(scratch, embedder=True).import_dataset("big", [{"input": t} for t in pool])
        for when in ("at first", "again"):
            started = time.process_time()
            chosen = select(data, SIZES[-1])
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            spent = time.process_time() - started
            print(
                f"{chosen} {spent:.1f} s of CPU time {when}; the process's peak is {peak:.0f} MB."
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--taxonomy", type=Path, metavar="FILE")
    parser.add_argument("--seeds", type=int, default=5, metavar="N")
    parser.add_argument("--embedder", metavar="MODEL", help="off, or one that transformers loads")
    parser.add_argument("--bank", metavar="DIR", help="keeps the embeddings for the next time")
    parser.add_argument("parts", nargs="*", default=["domains", "intents"])
    args = parser.parse_args()
    embedder: Any = args.embedder != "off"
    if embedder and args.embedder:
        from benchmarks.encoders import TorchEmbedder

        embedder = TorchEmbedder(args.embedder)
    with tempfile.TemporaryDirectory() as scratch:
        bank = Bank(args.bank or scratch, embedder=embedder)
        parts = {
            "domains": lambda: compare(clinc(args, "domain"), bank),
            "intents": lambda: compare(clinc(args, "intent"), bank),
            "taxonomy": lambda: compare(taxonomy(args), bank),
            "workbench": lambda: workbench(clinc(args, "domain"), bank),
            "setfit": lambda: setfit(clinc(args, "domain"), bank),
            "scale": lambda: scale(next(clinc(args, "domain"))),
        }
        if not {*args.parts} <= parts.keys() or ("taxonomy" in args.parts and not args.taxonomy):
            parser.error(f"The parts are {', '.join(parts)}, and taxonomy needs --taxonomy.")
        for name in args.parts:
            print(f"\n## {name}", flush=True)
            parts[name]()


if __name__ == "__main__":
    main()
