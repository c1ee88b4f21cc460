"""A shop's chat log, and a live agent to try its turns with."""

import json

from oxynb import MAS, Agent, FunctionLLM, Tool, ToolCall

OLD_PROMPT = "You are the old clerk.\n" + "Follow every rule of the shop.\n" * 40


def exchange(item):
    """Four messages, whose nodes are a model's, a tool's and a model's."""
    function = {"name": "order", "arguments": json.dumps({"item": item, "count": 1})}
    call = {"id": f"call_{item}", "type": "function", "function": function}
    return [
        {"role": "user", "content": f"I want {item}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": f"ordered {item}" + " ok" * 200},
        {"role": "assistant", "content": f"Your {item} is on its way."},
    ]


def chat(*items):
    turns = [message for item in items for message in exchange(item)]
    return [{"role": "system", "content": OLD_PROMPT}, *turns]


def write_lines(file, *rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def imported(bank, folder, messages, **fields):
    file = write_lines(folder / "old.jsonl", {"messages": messages, **fields})
    return bank.load(bank.import_traces(file).added[0])


class Clerk:
    """It orders two of a desk, and one of anything else."""

    def __init__(self, **options):
        self.asked, self.ordered = [], []

        def order(item: str, count: int) -> str:
            """Order an item."""
            self.ordered.append(item)
            return f"ordered {item}"

        def reply(messages, tools):
            self.asked.append((messages, tools))
            item = messages[-1]["content"].split()[1 if messages[-1]["role"] == "tool" else -1]
            if messages[-1]["role"] == "tool":
                return f"Your {item} is on its way."
            return ToolCall("order", {"item": item, "count": 1 + (item == "desk")})

        clerk = Agent("clerk", llm="small", uses=["order"], prompt="You are the new clerk.")
        self.mas = MAS(FunctionLLM("small", reply), Tool(order), clerk, **options)
