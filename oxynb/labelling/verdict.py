"""What a sample's annotations and reviews come to.

Its version lists the annotations behind its verdict. An annotation records the version that its
author saw, and a review the version that it judges. So no approval passes to another annotation,
and none replaces another unseen, in whatever order they are undone, deleted or merged.
"""

from __future__ import annotations

from typing import Any

from oxynb.labelling.records import Annotation, annotation_from
from oxynb.store.sql import Row

_SAID = ("score", "label", "correction", "comment")


def standing(events: list[Row]) -> list[Row]:
    undone = {event.get("undoes") for event in events}
    return [event for event in events if event["id"] not in undone and not event.get("undoes")]


class Verdict:
    def __init__(self, events: list[Row]) -> None:
        """`events` are oldest first."""
        self.status, self.said, self.conflict = "pending", dict[str, Any](), False
        self._behind: list[str] = []
        self._known: dict[str, set[str]] = {}  # by annotation: those that it was made in view of
        for event in events:
            if "score" in event:
                self._known[event["id"]] = self._in_view_of(event["seen"])
        for event in standing(events):
            (self._take_annotation if "score" in event else self._take_review)(event)

    @property
    def version(self) -> str:
        return " ".join(sorted(self._behind))

    def _in_view_of(self, seen: str | None) -> set[str]:
        if seen is None:  # older formats kept no record of it, and let the latest stand
            return set(self._known)
        return set(seen.split()).union(*(self._known.get(each, ()) for each in seen.split()))

    def _take_review(self, review: Row) -> None:
        if review["status"] in ("ignored", "pending"):  # these are about the sample itself
            self.status = review["status"]
        elif review["seen"] == self.version:
            self.status, self.conflict = review["status"], False

    def _take_annotation(self, event: Row) -> None:
        said, id = annotation_from(event), event["id"]
        new = {name: value for name in _SAID if (value := getattr(said, name)) is not None}
        own = {"fields": said.fields, "author": said.author, "model_labelled": said.model_labelled}
        if said.model_labelled:
            # A model never replaces what a person said, or decided.
            if self.status == "pending" or (self.status == "annotated" and self._is_a_models):
                self.status, self.said, self.conflict = "annotated", new | own, False
                self._behind = [id]
            return
        if self.said and new.keys() == {"comment"} and said.fields.keys() <= {"comment"}:
            self.said |= new
            return
        stands = self.status in ("annotated", "approved") and not self._is_a_models
        is_unseen = stands and not self._known[id].issuperset(self._behind)
        adds = stands and not is_unseen and self._is_addition(said)
        differs = self.conflict or _substance(new | own) != _substance(self.said)
        self.conflict = self.conflict if adds else is_unseen and differs
        self.said = (self.said if adds else {}) | new | own
        self._behind = [*self._behind, id] if adds or self.conflict else [id]
        self.status = "annotated" if event["needs_review"] or self.conflict else "approved"

    @property
    def _is_a_models(self) -> bool:
        return bool(self.said.get("model_labelled"))

    def _is_addition(self, said: Annotation) -> bool:
        """A form stands alone, as does another person's view. "Good" takes a correction back."""
        return (
            self.said.get("author") == said.author and not said.fields and (said.score or 0) <= 0.5
        )


def _substance(said: dict[str, Any]) -> list[Any]:
    """Two people who differ only in their comments agree."""
    fields = {
        name: value
        for name, value in said.get("fields", {}).items()
        if value != said.get("comment")
    }
    return [said.get("score"), said.get("label"), said.get("correction"), fields]
