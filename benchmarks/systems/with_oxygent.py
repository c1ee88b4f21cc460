"""OxyGent, with its traces in memory and its logs off."""

import contextlib
import json

from oxygent import MAS, Config, OxyRequest, oxy

from benchmarks.systems.script import NO_LIMIT, PROMPT, ROOT, Ask, Script, branches, duty, subtract

Config.set_module_config("storage", "es_engine", "MemoryEs")
Config.set_module_config("token_tracking", "enabled", False)  # it may download a tokenizer
for level in ("level_root", "level_terminal", "level_file"):
    Config.set_module_config("log", level, "ERROR")

_systems = contextlib.AsyncExitStack()
close = _systems.aclose


async def asking(script: Script, components: list[object]) -> Ask:
    async def reply(request: OxyRequest) -> str:
        last = request.arguments["messages"][-1]["content"].rpartition("result: ")[2]
        move = await script.reply(last, mas.oxy_name_to_oxy[request.caller].sub_agents)
        if isinstance(move, str):
            return move
        arguments = {"query": last} if "input" in move.arguments else move.arguments
        return json.dumps({"tool_name": move.name, "arguments": arguments})

    async def ask(question: str) -> str:
        return (await mas.chat_with_agent({"query": question})).output

    model = oxy.MockLLM(name="default_llm", func_mock_process=reply, semaphore=NO_LIMIT)
    mas = await _systems.enter_async_context(MAS(oxy_space=[model, *components]))
    return ask


async def agent(script: Script) -> Ask:
    tool = oxy.FunctionTool(name="subtract", desc=subtract.__doc__, func_process=subtract)
    counter = oxy.ReActAgent(
        name="counter", prompt=PROMPT, tools=["subtract"], max_react_rounds=NO_LIMIT, is_master=True
    )
    return await asking(script, [tool, counter])


async def tree(script: Script) -> Ask:
    agents = [
        oxy.ReActAgent(name=name, desc=duty(name), sub_agents=children, is_master=name == ROOT)
        for name, children in branches()
    ]
    return await asking(script, agents)
