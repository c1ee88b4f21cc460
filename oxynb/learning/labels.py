"""The labels that there are: in datasets, in lists of pairs, and on approved samples."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oxynb.base.errors import InvalidValue, warn_user
from oxynb.datasets.dataset import Dataset, Item
from oxynb.datasets.store import load_dataset
from oxynb.labelling.records import Sample
from oxynb.learning.encoder import text_of_input
from oxynb.learning.levels import Level
from oxynb.records.messages import digest
from oxynb.records.retrieval import input_key
from oxynb.records.snapshots import snapshot
from oxynb.records.values import as_text, excerpt
from oxynb.retrieval.examples import Examples, approved_samples, home_of, is_approved

MOST_EXAMPLES = 5_000  # a model holds the square of this many numbers


class Labelled(NamedTuple):
    key: str  # of its input, as `held_out` has it
    text: str
    label: str
    value: Any  # the label as it was given, which may be a number or a bool


def is_blank(value: Any) -> bool:
    """An empty cell of a table comes as None, or as NaN."""
    return value is None or (isinstance(value, float) and value != value)


def label_text(value: Any) -> str:
    return "" if is_blank(value) else as_text(snapshot(value)).strip()


def labelled(input: Any, value: Any) -> Labelled:
    label = label_text(value)
    if level := Level.read(input):  # what was chosen at one level of a hierarchy
        input, label = level.item, label and level.path_to(label)
    value = label if isinstance(value, str) else value
    return Labelled(input_key(input), text_of_input(input), label, value)


def label_of(sample: Sample) -> Any:
    """What its annotation says that the answer is. None if it does not say."""
    return sample.expected if sample.label is None else sample.label


def labels_of_samples(samples: Sequence[Sample]) -> list[Labelled]:
    """Right answers count as labels only if they recur, as those of a router do."""
    answers = [label_text(each.expected) for each in samples if each.expected is not None]
    recur = len(set(answers)) <= len(answers) / 2
    return [labelled(each.input, label_of(each) if recur else each.label) for each in samples]


def as_examples(source: Any) -> Examples:
    """Beside all that `Examples` takes, pairs of an input and its label, or a dict of them."""
    if isinstance(source, Examples):
        return source
    if isinstance(source, (str, Dataset)) or hasattr(source, "samples"):
        return Examples(source)
    if not isinstance(source, Iterable) or hasattr(source, "columns"):
        raise InvalidValue(
            'Labels come from a dataset, from "approved" samples, or from (input, label) pairs, '
            f"not from a {type(source).__name__}. bank.import_dataset makes a dataset of a table."
        )
    given = list(source.items() if isinstance(source, Mapping) else source)
    if all(isinstance(each, (str, Dataset)) or hasattr(each, "samples") for each in given):
        return Examples(given)
    return Examples(Dataset("pairs", 0, map(_item, given)))


def _item(given: Any) -> Item:
    if isinstance(given, Sample):
        return Item(given.input, label_of(given))
    if isinstance(given, (tuple, list)) and len(given) == 2:
        return Item(*given)
    if not isinstance(given, Item):
        raise InvalidValue(f"An example is a pair (input, label), not {excerpt(repr(given), 80)}.")
    return given


def read_labels(
    examples: Examples, name: str, bank: Any, declared: Iterable[str] = ()
) -> list[Labelled]:
    """One for each input that has a label. "approved" means the samples of the component `name`."""
    found = []
    for source in examples.sources:
        if is_approved(source):
            samples = approved_samples(home_of(source, bank).database, name)
            found += [labelled(each.input, label_of(each)) for each in samples]
        else:
            found += [labelled(item.input, item.expected) for item in dataset_of(source, bank)]
    return distinct(found, declared)


def dataset_of(source: Dataset | str, bank: Any) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if bank is None:
        raise InvalidValue(f"The dataset {source!r} is looked up in a bank, and there is none.")
    return load_dataset(bank.database, source)


def distinct(found: Iterable[Labelled], declared: Iterable[str] = ()) -> list[Labelled]:
    """Where an input has several labels the last wins, so a correction does.

    Labels that differ only in case are one, spelt as it was declared, or else as it first came.
    """
    spelt, kept = {label.casefold(): label for label in declared}, dict[str, Labelled]()
    for each in (each for each in found if each.label):
        label = spelt.setdefault(each.label.casefold(), each.label)
        kept[each.key] = each if label == each.label else each._replace(label=label, value=label)
    return list(kept.values())


def at_most(examples: Sequence[Labelled]) -> Sequence[Labelled]:
    if len(examples) <= MOST_EXAMPLES:
        return examples
    warn_user(f"It learns from a random {MOST_EXAMPLES:,} of the {len(examples):,} labels.")
    kept = set(sorted((each.key for each in examples), key=digest)[:MOST_EXAMPLES])
    return [each for each in examples if each.key in kept]


def declared_labels(labels: Iterable[Any] | None) -> dict[str, str]:
    """Each with its description, which may be empty."""
    if isinstance(labels, str) or not isinstance(labels, Iterable | None):
        raise InvalidValue(f"labels= takes a list, or a dict of descriptions, not {labels!r}.")
    given = (
        labels if isinstance(labels, Mapping) else dict.fromkeys(() if labels is None else labels)
    )
    found = {label_text(label): str(about or "") for label, about in given.items()}
    found.pop("", None)
    if len({label.casefold() for label in found}) < len(found):
        raise InvalidValue(f"Two of the labels {[*found]} differ only in case. Rename one.")
    return found
