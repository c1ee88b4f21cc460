"""The shop's agent as each framework's users write it. None of it knows of oxynb but `watched`.

Each maker takes a server's URL, the tools and a model's name, and gives `function(question)`.
"""

import json

from oxynb import watched

PROMPT = "You run a shop. Look an item up before you order it."
MAKERS = {}


def maker(*variants):
    def register(make):
        for variant in variants:
            MAKERS[f"{make.__name__}-{variant}"] = make, variant
        return make

    return register


def agent_of(name, url, tools, model="gpt-4o-mini"):
    make, variant = MAKERS[name]
    return make(variant, url, tools, model)


class Shop:
    def __init__(self):
        self.calls = calls = []

        def lookup(item: str) -> str:
            """Find an item's SKU.

            Args:
                item: The item's name.
            """
            calls.append(("lookup", item))
            return f"sku_{item}"

        def order(sku: str, count: int) -> str:
            """Order an item.

            Args:
                sku: From lookup.
                count: How many.
            """
            calls.append(("order", sku, count))
            if "ghost" in sku:
                raise KeyError("sold out")
            return f"ordered {sku} x{count}"

        self.tools = [lookup, order]


@maker("sync", "async", "stream", "astream")
def langgraph(variant, url, tools, model):
    from langchain.agents import create_agent
    from langchain_core.messages import AIMessageChunk
    from langchain_openai import ChatOpenAI

    llm = ChatOpenAI(model=model, base_url=url, api_key="none", stream_usage=True, max_retries=0)
    agent = create_agent(llm, tools, system_prompt=PROMPT, name="clerk")
    modes = {"stream_mode": "messages"}

    def sync(question):
        return agent.invoke({"messages": [("user", question)]})["messages"][-1].text

    async def awaited(question):
        return (await agent.ainvoke({"messages": [("user", question)]}))["messages"][-1].text

    def stream(question):
        pieces = agent.stream({"messages": [("user", question)]}, **modes)
        return "".join(each.text for each, _ in pieces if isinstance(each, AIMessageChunk))

    async def astream(question):
        pieces = agent.astream({"messages": [("user", question)]}, **modes)
        said = [each.text async for each, _ in pieces if isinstance(each, AIMessageChunk)]
        return "".join(said)

    return {"sync": sync, "async": awaited, "stream": stream, "astream": astream}[variant]


@maker("stream", "astream")
def langchain(variant, url, tools, model):
    """With no graph, and another provider."""
    from langchain_anthropic import ChatAnthropic
    from langchain_core.tools import tool

    named = {each.__name__: tool(each) for each in tools}
    llm = ChatAnthropic(model="claude-haiku-4-5", base_url=url[:-3], api_key="none", max_retries=0)
    bound = llm.bind_tools(list(named.values()))

    def stream(question):
        messages = [("system", PROMPT), ("user", question)]
        while True:
            first, *rest = bound.stream(messages)
            if not (reply := first + rest).tool_calls:
                return reply.text
            messages += [reply, *(named[call["name"]].invoke(call) for call in reply.tool_calls)]

    async def astream(question):
        messages = [("system", PROMPT), ("user", question)]
        while True:
            first, *rest = [piece async for piece in bound.astream(messages)]
            if not (reply := first + rest).tool_calls:
                return reply.text
            messages += [reply, *[await named[c["name"]].ainvoke(c) for c in reply.tool_calls]]

    return {"stream": stream, "astream": astream}[variant]


@maker("sync", "async", "astream", "chat", "chat_astream")
def openai_agents(variant, url, tools, model):
    import agents
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    kind = agents.OpenAIChatCompletionsModel if "chat" in variant else agents.OpenAIResponsesModel

    def clerk():
        llm = kind(model, AsyncOpenAI(base_url=url, api_key="none", max_retries=0))
        return agents.Agent(
            "clerk", instructions=PROMPT, model=llm, tools=[*map(agents.function_tool, tools)]
        )

    def sync(question):
        return agents.Runner.run_sync(clerk(), question).final_output

    async def awaited(question):
        return (await agents.Runner.run(clerk(), question)).final_output

    async def astream(question):
        events = agents.Runner.run_streamed(clerk(), question).stream_events()
        raw = [event.data async for event in events if event.type == "raw_response_event"]
        return "".join(each.delta for each in raw if each.type == "response.output_text.delta")

    return sync if variant == "sync" else astream if "astream" in variant else awaited


@maker("sync", "async", "stream", "astream")
def pydantic_ai(variant, url, tools, model):
    from openai import AsyncOpenAI
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
    llm = OpenAIChatModel(model, provider=OpenAIProvider(openai_client=client))
    clerk = Agent(llm, instructions=PROMPT, tools=tools, name="clerk")

    def sync(question):
        return clerk.run_sync(question).output

    async def awaited(question):
        return (await clerk.run(question)).output

    async def astream(question):
        async with clerk.run_stream(question) as result:
            return "".join([piece async for piece in result.stream_text(delta=True)])

    def stream(question):
        with clerk.run_stream_sync(question) as result:
            return "".join(result.stream_text(delta=True))

    return {"sync": sync, "async": awaited, "stream": stream, "astream": astream}[variant]


@maker("sync", "stream")
def smolagents(variant, url, tools, model):
    import smolagents as smol

    llm = smol.OpenAIModel(model, url, "none", client_kwargs={"max_retries": 0}, retry=False)
    made = [smol.tool(each) for each in tools]

    def ask(question):
        options = {"name": "clerk", "verbosity_level": -1, "stream_outputs": variant == "stream"}
        return str(smol.ToolCallingAgent(made, llm, instructions=PROMPT, **options).run(question))

    return ask


def _schemas(tools):
    from oxynb import Tool

    return [json.loads(json.dumps(Tool(each).as_tool["function"])) for each in tools]


def _drive(variant, tools, start, ask, go_on):
    """`go_on(messages, reply, run)` adds a turn with its results, or gives the answer."""
    named = {each.__name__: watched(each) for each in tools}

    def run(name, arguments):
        return named[name](**arguments)

    def sync(question):
        messages = start(question)
        while (answer := go_on(messages, ask(messages), run)) is None:
            pass
        return answer

    async def awaited(question):
        messages = start(question)
        while (answer := go_on(messages, await ask(messages), run)) is None:
            pass
        return answer

    return awaited if variant.startswith("a") else sync


def _asking(variant, create, stream, final, **settings):
    def streamed(**request):
        with stream(**settings, **request) as pieces:
            return getattr(pieces, final)()

    async def astreamed(**request):
        async with stream(**settings, **request) as pieces:
            return await getattr(pieces, final)()

    return {"stream": streamed, "astream": astreamed}.get(
        variant, lambda **request: create(**settings, **request)
    )


def _client(package, name, variant, url):
    kind = getattr(package, f"Async{name}" if variant.startswith("a") else name)
    return kind(base_url=url, api_key="none", max_retries=0)


@maker("sync", "async", "stream", "astream")
def openai_chat(variant, url, tools, model):
    import openai

    api = _client(openai, "OpenAI", variant, url).chat.completions
    offered = [{"type": "function", "function": each} for each in _schemas(tools)]
    ask = _asking(
        variant, api.create, api.stream, "get_final_completion", model=model, tools=offered
    )

    def go_on(messages, reply, run):
        messages.append(said := reply.choices[0].message)
        for call in said.tool_calls or ():
            result = run(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return None if said.tool_calls else said.content

    def start(question):
        return [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]

    return _drive(variant, tools, start, lambda messages: ask(messages=messages), go_on)


@maker("sync", "async", "stream", "astream")
def openai_responses(variant, url, tools, model):
    import openai

    api = _client(openai, "OpenAI", variant, url).responses
    offered = [{"type": "function", **each} for each in _schemas(tools)]
    settings = {"model": model, "tools": offered, "instructions": PROMPT}
    ask = _asking(variant, api.create, api.stream, "get_final_response", **settings)

    def go_on(items, reply, run):
        items += reply.output
        for call in (calls := [item for item in reply.output if item.type == "function_call"]):
            result = run(call.name, json.loads(call.arguments))
            items.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": result}
            )
        return None if calls else reply.output_text

    return _drive(variant, tools, _just, lambda items: ask(input=items), go_on)


@maker("sync", "async", "stream", "astream")
def anthropic(variant, url, tools, model):
    import anthropic

    api = _client(anthropic, "Anthropic", variant, url[:-3]).messages
    offered = [{"name": t["name"], "input_schema": t["parameters"]} for t in _schemas(tools)]
    settings = {"model": "claude-haiku-4-5", "tools": offered, "system": PROMPT, "max_tokens": 99}
    ask = _asking(variant, api.create, api.stream, "get_final_message", **settings)

    def go_on(messages, reply, run):
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        results = [
            {"type": "tool_result", "tool_use_id": use.id, "content": run(use.name, use.input)}
            for use in reply.content
        ]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
        return None

    return _drive(variant, tools, _just, lambda messages: ask(messages=messages), go_on)


def _just(question):
    return [{"role": "user", "content": question}]
