"""The floor: asyncio alone, with no validation and no trace."""

import functools
from collections.abc import Awaitable, Callable, Mapping

from benchmarks.systems.script import PROMPT, ROOT, Ask, Move, Script, branches, duty, subtract

Tools = Mapping[str, Callable[..., Awaitable[object]]]


async def run(script: Script, prompt: str, tools: Tools, input: str) -> str:
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": input}]
    while isinstance(move := await script.reply(messages[-1]["content"], tools), Move):
        result = await tools[move.name](**move.arguments)
        messages.append({"role": "assistant", "content": str(move)})
        messages.append({"role": "tool", "content": str(result)})
    return move


async def agent(script: Script) -> Ask:
    return functools.partial(run, script, PROMPT, {"subtract": subtract})


async def tree(script: Script) -> Ask:
    agents: dict[str, Ask] = {}
    for name, children in branches():
        tools = {child: agents[child] for child in children}
        agents[name] = functools.partial(run, script, duty(name), tools)
    return agents[ROOT]
