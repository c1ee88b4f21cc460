"""Build, debug and improve multi-agent LLM systems without leaving the notebook."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oxynb.agents.agent import Agent
    from oxynb.agents.remote import RemoteAgent
    from oxynb.aspects.audit import AuditLog
    from oxynb.aspects.budget import Budget
    from oxynb.aspects.guards import Guardrail, Redact
    from oxynb.aspects.named import NamedAspect
    from oxynb.bank.bank import Bank
    from oxynb.bank.cache import Cache
    from oxynb.bank.examples import Examples
    from oxynb.bank.knowledge.embedder import Embedder
    from oxynb.core.breakpoints import Breakpoint
    from oxynb.core.context import Context
    from oxynb.core.errors import CallError, OxyError, OxyWarning, RunError
    from oxynb.core.events import Event
    from oxynb.core.images import Image
    from oxynb.core.mas import MAS
    from oxynb.core.messages import LLMRequest, Reply, ToolCall, Usage
    from oxynb.core.node import Node
    from oxynb.core.oxy import Call, Oxy
    from oxynb.core.run import Run
    from oxynb.core.toolset import Toolset
    from oxynb.evolve import scorers
    from oxynb.evolve.evaluation import evaluate
    from oxynb.evolve.optimiser import optimize
    from oxynb.evolve.rewards import reward
    from oxynb.evolve.rounds import improve
    from oxynb.evolve.versions import prompts
    from oxynb.flows.deliberation import Debate, PlanAndSolve, Reflexion, Vote
    from oxynb.flows.hierarchy import hierarchy
    from oxynb.flows.mount import Mount
    from oxynb.flows.patterns import Map, Parallel, Router, Sequence
    from oxynb.flows.workflow import Workflow
    from oxynb.llms.anthropic import AnthropicLLM
    from oxynb.llms.base import LLM
    from oxynb.llms.function import FunctionLLM
    from oxynb.llms.local.model import LocalLLM
    from oxynb.llms.openai import OpenAILLM
    from oxynb.llms.others import Fallback, HumanLLM, ScriptedLLM
    from oxynb.llms.practice.model import PracticeLLM
    from oxynb.magics.notebook import current
    from oxynb.steps.agent import StepAgent
    from oxynb.steps.board import Board
    from oxynb.steps.human import HumanAgent
    from oxynb.steps.skill import Skill
    from oxynb.steps.team import Team
    from oxynb.tools import sets as toolsets
    from oxynb.tools.function import Tool
    from oxynb.tools.http import HttpTool
    from oxynb.tools.mcp import MCP
    from oxynb.views.chat import chat
    from oxynb.views.display import compare
    from oxynb.views.doctor import doctor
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
    "Context",
    "Debate",
    "Embedder",
    "Event",
    "Examples",
    "Fallback",
    "FunctionLLM",
    "Graph",
    "Guardrail",
    "HttpTool",
    "HumanAgent",
    "HumanLLM",
    "Image",
    "LLMRequest",
    "LocalLLM",
    "Map",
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
    "ScriptedLLM",
    "Sequence",
    "Skill",
    "StepAgent",
    "Team",
    "Tool",
    "ToolCall",
    "Toolset",
    "Usage",
    "Vote",
    "Workflow",
    "chat",
    "compare",
    "current",
    "doctor",
    "evaluate",
    "graph",
    "hierarchy",
    "improve",
    "optimize",
    "prompts",
    "reward",
    "scorers",
    "toolsets",
]

# Each is imported when it is first asked for, so a script pays only for what it uses.
_NAMES = {
    "agents.agent": ("Agent",),
    "agents.remote": ("RemoteAgent",),
    "aspects.audit": ("AuditLog",),
    "aspects.budget": ("Budget",),
    "aspects.guards": ("Guardrail", "Redact"),
    "aspects.named": ("NamedAspect",),
    "bank.bank": ("Bank",),
    "bank.cache": ("Cache",),
    "bank.examples": ("Examples",),
    "bank.knowledge.embedder": ("Embedder",),
    "core.breakpoints": ("Breakpoint",),
    "core.context": ("Context",),
    "core.errors": ("CallError", "OxyError", "OxyWarning", "RunError"),
    "core.events": ("Event",),
    "core.images": ("Image",),
    "core.mas": ("MAS",),
    "core.messages": ("LLMRequest", "Reply", "ToolCall", "Usage"),
    "core.node": ("Node",),
    "core.oxy": ("Call", "Oxy"),
    "core.run": ("Run",),
    "core.toolset": ("Toolset",),
    "evolve.evaluation": ("evaluate",),
    "evolve.optimiser": ("optimize",),
    "evolve.rewards": ("reward",),
    "evolve.rounds": ("improve",),
    "evolve.versions": ("prompts",),
    "flows.deliberation": ("Debate", "PlanAndSolve", "Reflexion", "Vote"),
    "flows.hierarchy": ("hierarchy",),
    "flows.mount": ("Mount",),
    "flows.patterns": ("Map", "Parallel", "Router", "Sequence"),
    "flows.workflow": ("Workflow",),
    "llms.anthropic": ("AnthropicLLM",),
    "llms.base": ("LLM",),
    "llms.function": ("FunctionLLM",),
    "llms.local.model": ("LocalLLM",),
    "llms.openai": ("OpenAILLM",),
    "llms.others": ("Fallback", "HumanLLM", "ScriptedLLM"),
    "llms.practice.model": ("PracticeLLM",),
    "magics.notebook": ("current",),
    "steps.agent": ("StepAgent",),
    "steps.board": ("Board",),
    "steps.human": ("HumanAgent",),
    "steps.skill": ("Skill",),
    "steps.team": ("Team",),
    "tools.function": ("Tool",),
    "tools.http": ("HttpTool",),
    "tools.mcp": ("MCP",),
    "views.chat": ("chat",),
    "views.display": ("compare",),
    "views.doctor": ("doctor",),
    "views.graph": ("Graph", "graph"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
_MODULES = {"scorers": "evolve.scorers", "toolsets": "tools.sets"}
_MODULES |= {name: name for name in ("serve", "share", "testing")}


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
