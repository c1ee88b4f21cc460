"""`select`: the items of a pool that are most worth labelling."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from oxynb.base.checks import checked_name, whole_number
from oxynb.base.errors import warn_user
from oxynb.base.extras import require
from oxynb.datasets.dataset import Item
from oxynb.labelling.records import Sample
from oxynb.learning.choosing import Traffic
from oxynb.learning.chosen import Chosen, queued_labels
from oxynb.learning.encoder import Encoder
from oxynb.learning.labels import (
    Labelled,
    as_examples,
    at_most,
    declared_labels,
    distinct,
    labelled,
    labels_of_samples,
    read_labels,
)
from oxynb.learning.model import model_of
from oxynb.learning.pool import LOT, Entry, Pool, bank_behind
from oxynb.records.values import PICTURE


def select(
    pool: Any,
    n: int,
    *,
    name: str | None = None,
    examples: Any = (),
    labels: Iterable[str] | None = None,
    seed: int = 0,
    bank: Any = None,
) -> Chosen:
    """The `n` items of `pool` that are most worth labelling, the best first.

    `pool` is a dataset, a list of inputs, `bank.samples`, runs, or the result of `import_traces`.
    The first choices cover the range of inputs. Once there are labels, it chooses the items whose
    label is uncertain. Labels come from the pool itself, from `examples` (as for a Classifier), and
    from the samples of the component `name`. The result can be queued for that component.

    `labels` lists the possible labels. `seed` picks which part of a large pool is read. Give `bank`
    if the pool does not belong to one.
    """
    require("learn", "select")
    whole_number(n, 0, "number of items to select")
    source, declared = as_examples(examples), declared_labels(labels)
    bank = bank or bank_behind(pool, *source.sources)
    whole, encoder = Pool(pool, bank), Encoder(bank)
    seen = read_labels(source, name or "", bank) + _labels_among(whole.decided())
    if name is not None and bank is not None:
        seen += _labels_among(bank.samples.decided(name=checked_name(name, "component")))
        declared = declared or dict.fromkeys(queued_labels(bank, name), "")
    known, texts = at_most(distinct(seen, declared)), {each.key: each.text for each in seen}
    chosen, read = list[Entry](), 0
    # A lot gives at most a quarter of itself. If that is too few, the pool is read again.
    for most in (LOT // 4, LOT):
        for lot in whole.lots(seed) if len(chosen) < n else ():
            read += sum(each.count for each in lot)
            if free := [row for row, each in enumerate(lot) if each.key not in texts]:
                traffic = Traffic(encoder, lot)
                model = model_of(encoder, traffic.space, known, declared)
                count, covered = min(n - len(chosen), most), [*texts.values()][-LOT:]
                chosen += [lot[row] for row in traffic.choose(count, free, covered, model)]
                texts |= {each.key: each.text for each in chosen}
            if len(chosen) == n:
                break
    _remark_on(chosen, n, total := len(whole.items))
    options = [*declared, *sorted({each.label for each in known} - {*declared})]
    items, read = [each.item for each in chosen], min(read + whole.blanks, total)
    return Chosen(items, read, total, name, options, bank, whole.blanks)


def _labels_among(items: Sequence[Item | Sample]) -> list[Labelled]:
    """An item that was looked at and has no label has an empty one."""
    samples = [each for each in items if isinstance(each, Sample)]
    return [
        *(labelled(each.input, each.expected) for each in items if isinstance(each, Item)),
        *(labelled(each.input, None) for each in samples if each.status != "approved"),
        *labels_of_samples([each for each in samples if each.status == "approved"]),
    ]


def _remark_on(chosen: Sequence[Entry], wanted: int, total: int) -> None:
    if len(chosen) < wanted:
        why = "The rest are repeats, blank, or labelled already." if total else "The pool is empty."
        warn_user(f"Only {len(chosen):,} of the {wanted:,} could be chosen. {why}")
    if any(PICTURE in each.text or getattr(each.item, "attachments", None) for each in chosen):
        warn_user("These were chosen by their text alone. Pictures and attachments are not read.")
