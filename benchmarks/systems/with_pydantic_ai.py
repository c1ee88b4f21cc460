"""Pydantic AI, which records no trace unless it is instrumented."""

from pydantic_ai import Agent, Tool
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage, UsageLimits

from benchmarks.systems.script import PROMPT, ROOT, Ask, Script, branches, duty, subtract

UNLIMITED = UsageLimits(request_limit=None)


def model(script: Script) -> FunctionModel:
    async def reply(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        last = str(messages[-1].parts[-1].content)
        move = await script.reply(last, (tool.name for tool in info.function_tools))
        is_answer = isinstance(move, str)
        part = TextPart(move) if is_answer else ToolCallPart(move.name, move.arguments, move.id)
        # With no usage given, FunctionModel would estimate it from the whole history.
        return ModelResponse([part], usage=RequestUsage(input_tokens=1, output_tokens=1))

    return FunctionModel(reply)


def asking(agent: Agent) -> Ask:
    async def ask(input: str) -> str:
        return (await agent.run(input, usage_limits=UNLIMITED)).output

    return ask


async def agent(script: Script) -> Ask:
    return asking(Agent(model(script), name="counter", instructions=PROMPT, tools=[subtract]))


async def tree(script: Script) -> Ask:
    shared, made = model(script), dict[str, Ask]()
    for name, children in branches():
        tools = [Tool(made[child], name=child, description=duty(child)) for child in children]
        made[name] = asking(Agent(shared, name=name, instructions=duty(name), tools=tools))
    return made[ROOT]
