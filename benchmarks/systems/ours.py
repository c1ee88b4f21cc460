"""oxynb, with every call traced in memory."""

from benchmarks.systems.script import (
    NO_LIMIT,
    PROMPT,
    ROOT,
    Ask,
    Script,
    branches,
    duty,
    subtract,
)
from oxynb import MAS, Agent, FunctionLLM, Tool, ToolCall


def model(script: Script) -> FunctionLLM:
    async def reply(messages: list[dict], tools: list[dict]) -> ToolCall | str:
        names = (tool["function"]["name"] for tool in tools)
        move = await script.reply(messages[-1]["content"], names)
        return move if isinstance(move, str) else ToolCall(move.name, move.arguments, move.id)

    return FunctionLLM("default", reply)


def counting(script: Script, **settings: object) -> MAS:
    counter = Agent("counter", uses=["subtract"], prompt=PROMPT, max_turns=NO_LIMIT)
    return MAS(model(script), Tool(subtract), counter, **settings)


def asking(mas: MAS, name: str) -> Ask:
    async def ask(question: str) -> str:
        return (await mas.arun(name, question)).output

    return ask


async def agent(script: Script) -> Ask:
    return asking(counting(script), "counter")


async def tree(script: Script) -> Ask:
    agents = [
        Agent(name, uses=children, prompt=duty(name), description=duty(name))
        for name, children in branches()
    ]
    return asking(MAS(model(script), *agents), ROOT)
