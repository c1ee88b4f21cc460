"""Build, debug and improve multi-agent LLM systems without leaving the notebook."""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING, Any

from oxynb.base import registry
from oxynb.base.old_paths import OldPaths

if TYPE_CHECKING:
    from oxynb.adapters.external import External
    from oxynb.adapters.functions import watched
    from oxynb.agents.agent import Agent
    from oxynb.agents.remote import RemoteAgent
    from oxynb.agents.steps.agent import StepAgent
    from oxynb.agents.steps.board import Board
    from oxynb.agents.steps.human import HumanAgent
    from oxynb.agents.steps.skill import Skill
    from oxynb.agents.steps.team import Team
    from oxynb.aspects.audit import AuditLog
    from oxynb.aspects.budget import Budget
    from oxynb.aspects.guards import Guardrail, Redact
    from oxynb.aspects.named import NamedAspect
    from oxynb.bank.bank import Bank
    from oxynb.base.errors import (
        CallError,
        Denied,
        InvalidValue,
        LimitError,
        ModelError,
        OxyError,
        OxyWarning,
        RunError,
    )
    from oxynb.evolve import scorers
    from oxynb.evolve.blame.blaming import blame
    from oxynb.evolve.evaluation import evaluate
    from oxynb.evolve.finetuning.finetune import finetune
    from oxynb.evolve.optimiser import optimize
    from oxynb.evolve.rewards import reward
    from oxynb.evolve.rounds import improve
    from oxynb.evolve.trying import try_turn
    from oxynb.evolve.versions import prompts
    from oxynb.flows.deliberation import Debate, PlanAndSolve, Reflexion, Vote
    from oxynb.flows.hierarchy import hierarchy
    from oxynb.flows.patterns import Map, Parallel, Router, Sequence
    from oxynb.flows.workflow import Workflow
    from oxynb.learning.classifier import Classifier
    from oxynb.learning.selecting import select
    from oxynb.llms.anthropic import AnthropicLLM
    from oxynb.llms.base import LLM
    from oxynb.llms.function import FunctionLLM
    from oxynb.llms.local.model import LocalLLM
    from oxynb.llms.openai import OpenAILLM
    from oxynb.llms.others import Fallback, HumanLLM, ScriptedLLM
    from oxynb.llms.practice.model import PracticeLLM
    from oxynb.magics.notebook import current
    from oxynb.notebook.display import compare
    from oxynb.notebook.doctor import doctor
    from oxynb.records.images import Image
    from oxynb.records.messages import LLMRequest, Reply, ToolCall, Usage
    from oxynb.records.node import Node
    from oxynb.records.tool_result import ToolResult
    from oxynb.retrieval.embedder import Embedder
    from oxynb.retrieval.examples import Examples
    from oxynb.runtime.context import Call, Context
    from oxynb.runtime.debug.breakpoints import Breakpoint
    from oxynb.runtime.events import Event
    from oxynb.runtime.mas import MAS
    from oxynb.runtime.mount import Mount
    from oxynb.runtime.options import RunOptions
    from oxynb.runtime.oxy import Oxy
    from oxynb.runtime.run import Run
    from oxynb.runtime.toolset import Toolset
    from oxynb.store.cache import Cache
    from oxynb.tools import sets as toolsets
    from oxynb.tools.function import Tool
    from oxynb.tools.http import HttpTool
    from oxynb.tools.mcp import MCP
    from oxynb.views.chat import chat
    from oxynb.views.graph import Graph, graph

__version__ = "0.1.0"

__all__ = [
    "LLM",
    "MAS",
    "MCP",
    "Agent",
    "AnthropicLLM",
    "AuditLog",
    "Bank",
    "Board",
    "Breakpoint",
    "Budget",
    "Cache",
    "Call",
    "CallError",
    "Classifier",
    "Context",
    "Debate",
    "Denied",
    "Embedder",
    "Event",
    "Examples",
    "External",
    "Fallback",
    "FunctionLLM",
    "Graph",
    "Guardrail",
    "HttpTool",
    "HumanAgent",
    "HumanLLM",
    "Image",
    "InvalidValue",
    "LLMRequest",
    "LimitError",
    "LocalLLM",
    "Map",
    "ModelError",
    "Mount",
    "NamedAspect",
    "Node",
    "OpenAILLM",
    "Oxy",
    "OxyError",
    "OxyWarning",
    "Parallel",
    "PlanAndSolve",
    "PracticeLLM",
    "Redact",
    "Reflexion",
    "RemoteAgent",
    "Reply",
    "Router",
    "Run",
    "RunError",
    "RunOptions",
    "ScriptedLLM",
    "Sequence",
    "Skill",
    "StepAgent",
    "Team",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Toolset",
    "Usage",
    "Vote",
    "Workflow",
    "blame",
    "chat",
    "compare",
    "current",
    "doctor",
    "evaluate",
    "finetune",
    "graph",
    "hierarchy",
    "improve",
    "optimize",
    "prompts",
    "reward",
    "scorers",
    "select",
    "toolsets",
    "try_turn",
    "watched",
]

# Each is imported when it is first asked for, so a script pays only for what it uses.
_NAMES = {
    "adapters.external": ("External",),
    "adapters.functions": ("watched",),
    "agents.agent": ("Agent",),
    "agents.remote": ("RemoteAgent",),
    "agents.steps.agent": ("StepAgent",),
    "agents.steps.board": ("Board",),
    "agents.steps.human": ("HumanAgent",),
    "agents.steps.skill": ("Skill",),
    "agents.steps.team": ("Team",),
    "aspects.audit": ("AuditLog",),
    "aspects.budget": ("Budget",),
    "aspects.guards": ("Guardrail", "Redact"),
    "aspects.named": ("NamedAspect",),
    "bank.bank": ("Bank",),
    "base.errors": (
        "CallError",
        "Denied",
        "InvalidValue",
        "LimitError",
        "ModelError",
        "OxyError",
        "OxyWarning",
        "RunError",
    ),
    "evolve.blame.blaming": ("blame",),
    "evolve.evaluation": ("evaluate",),
    "evolve.finetuning.finetune": ("finetune",),
    "evolve.optimiser": ("optimize",),
    "evolve.rewards": ("reward",),
    "evolve.rounds": ("improve",),
    "evolve.trying": ("try_turn",),
    "evolve.versions": ("prompts",),
    "flows.deliberation": ("Debate", "PlanAndSolve", "Reflexion", "Vote"),
    "flows.hierarchy": ("hierarchy",),
    "flows.patterns": ("Map", "Parallel", "Router", "Sequence"),
    "flows.workflow": ("Workflow",),
    "learning.classifier": ("Classifier",),
    "learning.selecting": ("select",),
    "llms.anthropic": ("AnthropicLLM",),
    "llms.base": ("LLM",),
    "llms.function": ("FunctionLLM",),
    "llms.local.model": ("LocalLLM",),
    "llms.openai": ("OpenAILLM",),
    "llms.others": ("Fallback", "HumanLLM", "ScriptedLLM"),
    "llms.practice.model": ("PracticeLLM",),
    "magics.notebook": ("current",),
    "notebook.display": ("compare",),
    "notebook.doctor": ("doctor",),
    "records.images": ("Image",),
    "records.messages": ("LLMRequest", "Reply", "ToolCall", "Usage"),
    "records.node": ("Node",),
    "records.tool_result": ("ToolResult",),
    "retrieval.embedder": ("Embedder",),
    "retrieval.examples": ("Examples",),
    "runtime.context": ("Call", "Context"),
    "runtime.debug.breakpoints": ("Breakpoint",),
    "runtime.events": ("Event",),
    "runtime.mas": ("MAS",),
    "runtime.mount": ("Mount",),
    "runtime.options": ("RunOptions",),
    "runtime.oxy": ("Oxy",),
    "runtime.run": ("Run",),
    "runtime.toolset": ("Toolset",),
    "store.cache": ("Cache",),
    "tools.function": ("Tool",),
    "tools.http": ("HttpTool",),
    "tools.mcp": ("MCP",),
    "views.chat": ("chat",),
    "views.graph": ("Graph", "graph"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
_MODULES = {"scorers": "evolve.scorers", "toolsets": "tools.sets"}
_MODULES |= {name: name for name in ("serve", "share", "testing", "core", "steps")}

# What the lower layers ask for by name, since they may not import it.
registry.register(
    {
        "default model": "oxynb.llms.default:default_model",
        "component card": "oxynb.views.cards:component_card",
        "run page": "oxynb.share.html_page:write_page",
        "widget": "oxynb.notebook.display:show",
        "graph view": "oxynb.notebook.display:show_graph",
        "run view": "oxynb.notebook.display:show_run",
        "turn view": "oxynb.notebook.display:show_turn",
        "verdict view": "oxynb.notebook.blame:show_verdict",
        "ranking view": "oxynb.notebook.blame:show_ranking",
        "bank view": "oxynb.notebook.workbench:show_workbench",
        "report view": "oxynb.notebook.evolution:show_report",
        "difference view": "oxynb.notebook.evolution:show_difference",
        "proposal view": "oxynb.notebook.evolution:show_proposal",
        "versions view": "oxynb.notebook.evolution:show_versions",
        "progress table": "oxynb.views.class_table:as_html",
        "progress text": "oxynb.views.class_table:as_text",
        "notebook system": "oxynb.magics.notebook:current",
        "marimo output": "oxynb.notebook.hosts.marimo:output_of",
        "host": "oxynb.notebook.hosts:current_host",
        "progress bar": "oxynb.notebook.progress:notebook_bar",
        "loss curve": "oxynb.notebook.progress:notebook_curve",
        "tuned model": "oxynb.llms.local.tuned:TunedLLM",
        "classifier": "oxynb.learning.classifier:Classifier",
    }
)

sys.meta_path.append(OldPaths())


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        found = importlib.import_module(f"oxynb.{_MODULES[name]}")
    elif name in _HOMES:
        found = getattr(importlib.import_module(f"oxynb.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module 'oxynb' has no attribute {name!r}")
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    importlib.import_module("oxynb.magics.dispatch").register(shell)
