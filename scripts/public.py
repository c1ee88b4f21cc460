"""Which names and members are public, for the site's reference and for scripts/surface.py."""

import dataclasses
import dis
import importlib
import inspect
import types
from collections.abc import Iterator
from typing import Any

import oxynb

MODULES = {
    "oxynb": oxynb,
    "oxynb.toolsets": oxynb.toolsets,
    "oxynb.scorers": oxynb.scorers,
    **{
        name: importlib.import_module(name)
        for name in ("oxynb.testing", "oxynb.share", "oxynb.serve")
    },
}
# What calls give back, and nobody imports.
RESULTS = """labelling.samples.Samples labelling.records.Sample labelling.records.Annotation
datasets.dataset.Dataset retrieval.collection.Knowledge evolve.report.Report
evolve.report.Difference evolve.proposal.Proposal evolve.versions.Versions
labelling.records.Preference labelling.agreement.Agreement datasets.dataset.Item
records.retrieval.Passage datasets.training.exporting.Exported store.prompts.Version
evolve.report.Row evolve.proposal.Candidate evolve.rewards.Reward evolve.trying.TriedTurn
adapters.traces.report.Imported learning.chosen.Chosen learning.learner.Learner
learning.learner.Suspect learning.curve.Point learning.model.Guess
evolve.blame.verdict.Verdict evolve.blame.ranking.Ranking bank.collecting.Merged
bank.progress.Progress store.attempts.Attempt"""
# What oxynb's own parts ask of each other. It is no promise, so it is not listed.
MACHINERY = {
    "Agent": "look_up prompt_with choose_tools answer_schema answer",
    "StepAgent": "look_up prompt_with choose_tools answer_schema answer offspring",
    "Bank": "feed database writer vectors scope_store prompt_store followers owner",
    "MAS": "definitions defined promoted prompt_store on_trial standing_in",
    "Run": "starting_scopes fork_reason family explain walk summary when_finished",
    "Usage": "breakdown",
    "Breakpoint": "read read_all covers holds",
    "Cache": "get put remark_on",
    "Agreement": "of with_people",
    "Examples": "nearest",
    "Classifier": "identity",
    "Chosen": "are_calls",
    "Samples": "follow take_in of_run hold owner state decided",
    "Dataset": "owner part",
    "Knowledge": "owner",
    "Graph": "tree_rows",
    "Report": "mas unstored_runs carried_over wrong_rows columns remarks items scorers",
    "Verdict": "mas goal proof why describe spent llm against allow",
    "Difference": "on_shared_items",
    "Proposal": "mas origin add_candidate add_change remarks add_alternative add_option prefer "
    "seen_from leading title_of",
    "Versions": "mas",
    "Reward": "mas",
    "Node": "extends mutates given opened closed marks "
    "shares_scope strand branch unreplayed labels effect",
    "Oxy": "from_arguments to_arguments shape_input carry_over revive_output replay_key cache_key"
    " replay_hint remember_recipe changed_settings",
    "Imported": "complain leave_out reading",
    "Skill": "perform read",
}
MADE_BY_OXYNB = {
    "Cache",
    "Call",
    "CallError",
    "Context",
    "Event",
    "Node",
    "Run",
    "RunError",
    "ToolResult",
}


def _is_listed(cls: type, name: str) -> bool:
    return not name.startswith("_") and name not in MACHINERY.get(cls.__name__, "").split()


def member_names(cls: type, public: set[Any]) -> Iterator[str]:
    """Its methods and properties, but for those that a public base class has."""
    inherited = {name for base in cls.__mro__[1:] if base in public for name in dir(base)}
    ours = (base for base in cls.__mro__ if base.__module__.startswith("oxynb"))
    for name in dict.fromkeys(name for base in ours for name in vars(base)):
        value = inspect.getattr_static(cls, name)
        is_member = isinstance(value, (property, classmethod, staticmethod, types.FunctionType))
        if is_member and _is_listed(cls, name) and name not in inherited:
            yield name


def attributes(cls: type) -> list[str]:
    """Its fields, or else what its constructor sets."""
    if dataclasses.is_dataclass(cls):
        found = [field.name for field in dataclasses.fields(cls)]
    elif not inspect.isfunction(cls.__init__):
        found = list(getattr(cls, "_fields", ()))
    else:
        steps = dis.get_instructions(cls.__init__)
        found = sorted({step.argval for step in steps if step.opname == "STORE_ATTR"})
    return [name for name in found if _is_listed(cls, name)]


def public_names() -> dict[str, dict[str, Any]]:
    return {
        title: {
            name: getattr(module, name)
            for name in sorted(module.__all__, key=str.lower)
            if not inspect.ismodule(getattr(module, name))
        }
        for title, module in MODULES.items()
    }


def results() -> dict[str, type]:
    paths = (path.rpartition(".") for path in RESULTS.split())
    return {
        name: getattr(importlib.import_module(f"oxynb.{home}"), name) for home, _, name in paths
    }
