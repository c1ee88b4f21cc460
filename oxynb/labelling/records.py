"""What the labelling calls give back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from oxynb.records.messages import Reply
from oxynb.records.trace import uncited
from oxynb.records.values import as_text
from oxynb.store.codec import decode_inline
from oxynb.store.sql import Row

SampleStatus = Literal["pending", "annotated", "approved", "rejected", "ignored"]


@dataclass(frozen=True)
class Annotation:
    """What someone said of a run, or of one of its nodes."""

    run_id: str
    node_id: str | None
    author: str
    created: float
    score: float | None
    label: str | None
    correction: Any
    comment: str | None
    fields: dict[str, Any] = field(default_factory=dict)  # the answers to a template
    model_labelled: bool = False
    sample_id: str | None = None


def annotation_from(row: Row) -> Annotation:
    return Annotation(
        row["run_id"],
        None if row["node"] is None else f"{row['run_id']}-{row['node']}",
        row["author"],
        row["created"],
        row["score"],
        row["label"],
        decode_inline(row["correction"]),
        row["comment"],
        decode_inline(row["fields"]) or {},
        bool(row["by_model"]),
        row["sample"],
    )


def is_same_answer(correction: Any, output: Any) -> bool:
    texts = {as_text(each).strip() for each in (output, uncited(output))}
    return correction is not None and as_text(correction).strip() in texts


@dataclass(frozen=True)
class Preference:
    """Someone found one run better than another."""

    better: str
    worse: str
    author: str
    created: float


@dataclass(frozen=True, repr=False)
class Sample:
    """A call that is queued for annotation, with the combined result of its annotations."""

    id: str
    run_id: str
    node_id: str
    name: str
    kind: str
    template: str
    status: SampleStatus
    input: Any
    output: Any
    error: str | None
    stands_alone: bool  # or else it is a short follow-up, which needs its conversation
    count: int  # how many equal calls it stands for
    assignee: str | None
    against: str | None  # the run that is B, where this one is A
    score: float | None = None
    label: str | None = None
    correction: Any = None
    comment: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    author: str | None = None
    model_labelled: bool = False
    version: str = ""  # changes whenever its verdict does; empty until it is annotated
    conflict: bool = False  # two annotations differ, and the later was made without the other

    def __post_init__(self) -> None:
        # Taught as the right answer, this would undo the bad score.
        is_bad = self.score is not None and self.score < 0.5
        if is_bad and is_same_answer(self.correction, self.output):
            object.__setattr__(self, "correction", None)

    @property
    def good(self) -> bool | None:
        """Whether the output itself is right. None where its annotations do not say."""
        if self.error is not None:
            return False
        if self.correction is not None:
            return as_text(self.correction) == as_text(uncited(self.output))
        if self.score is not None:
            return None if self.score == 0.5 or self.score > 1 else self.score > 0.5
        return True if self.status == "approved" and self.author is None else None

    @property
    def expected(self) -> Any:
        """The right answer: the correction, or else a good output. None if it is not known."""
        is_call = isinstance(self.correction, Reply) and self.correction.tool_calls
        if self.correction is not None and not is_call:
            return self.correction
        return uncited(self.output) if self.good else None

    def __repr__(self) -> str:
        mark = ", model-labelled" * self.model_labelled
        return f"<Sample {self.id[:8]} of {self.name!r}: {self.status}{mark}>"
