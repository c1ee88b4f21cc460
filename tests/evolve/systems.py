"""Scripted systems whose behaviour really depends on their prompts and their examples."""

import json
import re
from typing import Literal

from oxynb import MAS, Agent, FunctionLLM, Reply, Sequence, Usage

TOPICS = {"cards": ["card", "pin", "contactless"], "loans": ["loan", "mortgage", "interest"]}
FORMS = ["my {}", "about the {}", "help with a {}", "new {} please", "{} problem", "why this {}"]
TICKETS = [
    {"input": form.format(word), "expected": team}
    for form in FORMS
    for team, words in TOPICS.items()
    for word in words
]


def follows(messages, tools):
    """Goes by its prompt's rules, then by the last example, and else says "cards"."""
    prompt = messages[0]["content"] if messages[0]["role"] == "system" else ""
    rules = re.findall(r"(\w+) means (\w+)", prompt)
    ruled = [json.dumps({"value": team}) for word, team in rules if word in messages[-1]["content"]]
    shown = [message["content"] for message in messages if message["role"] == "assistant"]
    return Reply((ruled or shown or ['{"value": "cards"}'])[-1], usage=Usage(9, 1))


def tutor(messages, tools):
    """Adds a rule for each mistake that it is shown, and chatters as models do."""
    text = messages[-1]["content"]
    old = re.search(r"```\n(.*?)\n```", text, re.DOTALL)[1]
    cases = re.findall(r"Input: (.*)\n(?:.*\n)*?Expected: (.*)\nScore: (\d)", text)
    words = [w for each in TOPICS.values() for w in each]
    rules = {
        f"{w} means {team}."
        for asked, team, score in cases
        for w in words
        if w in asked and score == "0"
    }
    return f"Sure! Here it is:\n```\n{' '.join([old, *sorted(rules)])}\n```\nHope that helps."


def router(bank=None, **options):
    agent = Agent("router", output=Literal["cards", "loans"], **{"prompt": "Route it."} | options)
    return MAS(FunctionLLM("default", follows), FunctionLLM("tutor", tutor), agent, bank=bank)


# A reader finds the number, and a writer puts it in form. Either fault alone spoils every answer.
ORDERS = [{"input": f"Parcel 1 of order {n}", "expected": f"#{n}"} for n in range(100, 124)]


def clerk(messages, tools):
    prompt, text = messages[0]["content"], messages[-1]["content"]
    if prompt.startswith("Read"):
        return re.findall(r"\d+", text)[-1 if "last number" in prompt else 0]
    return f"#{text}" if "start with #" in prompt else f"No. {text}"


def mender(messages, tools):
    """Mends each prompt only from what the runs that it is shown give away."""
    text = messages[-1]["content"]
    prompt = re.search(r"```\n(.*?)\n```", text, re.DOTALL)[1]
    if "'reader'" in text and re.search(r"reader\(.*\) gave 1\n", text):
        prompt += " Give the last number."
    if "'writer'" in text and "Output: No." in text and "Expected: #" in text:
        prompt += " Always start with #."
    return f"```text\n{prompt}\n```"


def office(bank=None, rewrite=mender):
    return MAS(
        FunctionLLM("default", clerk),
        FunctionLLM("tutor", rewrite),
        Agent("reader", prompt="Read the note."),
        Agent("writer", prompt="Write the reference."),
        Sequence("office", ["reader", "writer"]),
        bank=bank,
    )
