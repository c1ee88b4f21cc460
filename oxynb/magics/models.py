"""The magic that defines models."""

from __future__ import annotations

import getpass
from collections.abc import Mapping
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.llms.anthropic import AnthropicLLM
from oxynb.llms.function import FunctionLLM
from oxynb.llms.local.model import LocalLLM
from oxynb.llms.openai import OpenAILLM
from oxynb.llms.others import Fallback, HumanLLM, ScriptedLLM
from oxynb.llms.practice.model import PracticeLLM
from oxynb.llms.protocols.table import CHAT_SETTINGS, PROTOCOLS
from oxynb.llms.providers import PROVIDERS, provider_at, provider_named
from oxynb.llms.served import TOOL_MODES, ServedLLM
from oxynb.magics import cells
from oxynb.magics.cells import HEADERS, SHARED, given, options, refuse
from oxynb.magics.command import Cell, command, flag, json_or, names, variable
from oxynb.notebook.hosts import current_host
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.oxy import Oxy
from oxynb.share.secrecy import FromEnvironment

_FOR_SERVERS: tuple[str, ...] = ("provider", "base_url", "api_key_env", "header_env", "set")
_FOR_SERVERS += ("api", "tool_mode", "recover_calls", "no_stream")
_NOT_IN_MESSAGES = CHAT_SETTINGS | {"reasoning_effort", "response_format", "store", "user"}
_typed_keys: dict[tuple[str | None, str], str] = {}  # in memory only, by variable and server


@command(
    "llm",
    flag(
        "name",
        nargs="?",
        default=DEFAULT_MODEL,
        help="the model's name in this notebook (default: default)",
    ),
    flag(
        "--local",
        nargs="?",
        const="",
        metavar="MODEL",
        help="run a model on this machine: a name on Hugging Face, or a path (default: SmolLM2 "
        "1.7B)",
    ),
    flag("--adapter", metavar="PATH", help="with --local: a LoRA adapter to load"),
    flag(
        "--threads",
        type=int,
        metavar="N",
        help="with --local: how many CPU threads to use (default: one for each core)",
    ),
    flag("--model", help="use a model on a server; give the server's name for it"),
    flag(
        "--provider", metavar="P", help=f"the service that hosts the model: {', '.join(PROVIDERS)}"
    ),
    flag("--base-url", metavar="URL", help="the address of any compatible server"),
    flag(
        "--api",
        choices=tuple(PROTOCOLS),
        help="the server's protocol (default: the provider's own)",
    ),
    flag(
        "--api-key-env",
        metavar="VARIABLE",
        help="the environment variable that holds the API key (default: the provider's usual one)",
    ),
    HEADERS,
    flag(
        "--temperature",
        type=float,
        metavar="T",
        help="the sampling temperature (default: the server's own, or 0 with --local)",
    ),
    flag(
        "--max-tokens",
        type=int,
        metavar="N",
        help="the token limit for each reply (default with --local: 512)",
    ),
    flag(
        "--context",
        type=int,
        metavar="TOKENS",
        help="the context window (default: learnt from the server, or 4096 with --local)",
    ),
    flag(
        "--set",
        action="append",
        metavar="KEY=JSON",
        help="set any other field of the request, such as seed=1",
    ),
    flag(
        "--tool-mode",
        choices=TOOL_MODES,
        help="native uses the server's tool calling, and schema puts the tools in the prompt; "
        "auto, the default, uses native until the server refuses tools",
    ),
    flag(
        "--recover-calls",
        action="store_true",
        help="also make the tool calls that the model writes as plain text",
    ),
    flag("--no-stream", action="store_true", help="receive each reply whole, instead of streamed"),
    flag("--practice", action="store_true", help="use the built-in practice model"),
    flag("--human", action="store_true", help="you write the model's replies, in the debugger"),
    flag(
        "--fallback",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="try these models in order, until one answers",
    ),
    flag(
        "--turns",
        metavar="VARIABLE",
        help="a scripted model, which returns the replies in this list in order",
    ),
    *SHARED,
    body="optional",
    example="%oxy llm default --local",
)
def llm(cell: Cell) -> None:
    """Define a model. Agents use the model named default unless you name another.

    You never type an API key on the line, because the line is saved with the notebook. oxynb reads
    the key from the environment or from Colab's Secrets, or asks you for it.

    If the cell has a body, its last function is the model, and takes (messages, tools).
    """
    cells.define(_model(cell))


def _model(cell: Cell) -> Oxy:
    args = cell.args
    kinds = (args.model, args.practice, args.human, args.fallback, args.turns, cell.body.strip())
    if (count := sum(map(bool, kinds)) + (args.local is not None)) != 1:
        raise InvalidValue(
            f"Say which model, by {'only ' * (count > 1)}one of --local, --model, --practice, "
            "--human, --fallback, --turns and a function in the body. See %oxy help llm."
        )
    if args.local is not None:
        return _local(cell)
    refuse(cell, "goes with --local", "adapter", "threads")
    if args.model:
        return _on_server(cell)
    if args.fallback:
        return Fallback(args.name, names(args.fallback), **options(cell))
    if args.turns:
        return ScriptedLLM(args.name, variable(cell.shell, args.turns), **options(cell))
    if args.practice or args.human:
        return (HumanLLM if args.human else PracticeLLM)(args.name, **options(cell))
    return FunctionLLM(*cells.one_function(cell), **options(cell))


def _local(cell: Cell) -> LocalLLM:
    refuse(cell, "is for a model on a server, so it does not go with --local", *_FOR_SERVERS)
    settings = given(cell, "adapter", "context", "temperature", "max_tokens", "threads")
    return LocalLLM(cell.args.name, model=cell.args.local or None, **settings, **options(cell))


def _on_server(cell: Cell) -> ServedLLM:
    args = cell.args
    settings: dict[str, Any] = {
        **given(cell, "model", "provider", "base_url", "api_key_env", "tool_mode", "recover_calls"),
        **given(cell, "temperature", "max_tokens"),
        **options(cell),
        "context_window": args.context,
        "stream": not args.no_stream,
        "headers": cells.headers(cell),
    }
    for setting in args.set or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise InvalidValue(f"--set takes KEY=VALUE, such as seed=1, not {setting!r}.")
        settings.setdefault("extra_body", {})[key] = json_or(value, value)
    kind: type[AnthropicLLM | OpenAILLM] = AnthropicLLM
    if not _speaks_messages(cell, settings.get("extra_body", {})):
        kind, settings = OpenAILLM, settings | given(cell, "api")
    model = kind(args.name, **settings)
    if args.model.endswith(".gguf") and "api.openai.com" in model.endpoint.server:
        raise InvalidValue("--model names a model on a server. To run this file, use --local.")
    host = current_host()
    if not model.endpoint.lacks_key or host.is_headless():
        return model
    place = model.endpoint.key_variable, model.endpoint.server
    if place[0] and (stored := host.secret(place[0])):
        return kind(args.name, **{**settings, "api_key": FromEnvironment(stored, place[0])})
    # Asked each time, so that a mistyped key can be mended.
    keep = ", or Enter to keep the last" if place in _typed_keys else ""
    if typed := getpass.getpass(f"The API key for {place[1]} (it is not saved{keep}): ").strip():
        _typed_keys[place] = FromEnvironment(typed, place[0] or "")
    return kind(args.name, **{**settings, "api_key": _typed_keys.get(place)})


def _speaks_messages(cell: Cell, fields: Mapping[str, Any]) -> bool:
    args = cell.args
    if args.api:
        return bool(args.api == "messages")
    provider = provider_named(args.provider) if args.provider else provider_at(args.base_url or "")
    is_at_home = provider_at(args.base_url or provider.url) is provider is PROVIDERS["anthropic"]
    return is_at_home and not fields.keys() & _NOT_IN_MESSAGES
