"""A loopback model for a shop, in all three protocols. Its ids are new every time.

It looks an item up, orders what it found, and answers with the last result. The item is the last
word of the question. For "X and Y" it orders both in one turn.
"""

import json
import re
import uuid

from tests.support.model_server import ModelServer, refusal
from tests.support.protocols import body, in_threes


def tokens(turn):
    return 100 + 10 * turn, 5 + turn


class ShopServer(ModelServer):
    def __init__(self):
        super().__init__()
        self.refusals = []

    def respond(self, path, request):
        if self.refusals:
            return refusal(*self.refusals.pop(0))
        text = json.dumps(request.get("messages") or request["input"])
        turn, said = decide(text)
        if "final_answer" in json.dumps(request.get("tools")) and isinstance(said, str):
            said = [("final_answer", {"answer": said})]
        write = {"completions": chat, "responses": responses, "messages": messages}
        whole, events = write[path.partition("?")[0].rpartition("/")[2]](said, *tokens(turn))
        if not request.get("stream"):
            return body(whole)
        lines = [
            f"event: {each.get('type')}\n" * ("type" in each) + f"data: {json.dumps(each)}\n\n"
            for each in events
        ]
        done = ["data: [DONE]\n\n"] * ("choices" in whole)
        return 200, {"Content-Type": "text/event-stream"}, lines + done


def decide(conversation):
    wanted = re.findall(r"I want (\w+)(?: and (\w+))?", conversation)[-1]
    if results := re.findall(r"ordered \w+ x\d+|sold out", conversation):
        return 2, f"Done: {', '.join(dict.fromkeys(results))}."
    if wanted[1]:
        return 1, [("order", {"sku": each, "count": 1}) for each in wanted]
    if found := re.findall(r"sku_\w+", conversation):
        return 1, [("order", {"sku": found[-1], "count": 1})]
    return 0, [("lookup", {"item": wanted[0]})]


def new_id(kind):
    return f"{kind}_{uuid.uuid4().hex[:20]}"


def chat(said, read, written):
    head = {"id": new_id("chatcmpl"), "created": 1, "model": "gpt-4o-mini"}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    if isinstance(said, str):
        ending, message = "stop", {"content": said}
        deltas = [{"content": piece} for piece in in_threes(said)]
    else:
        ending, calls, deltas = "tool_calls", [], []
        for index, (name, arguments) in enumerate(said):
            call, text = {"id": new_id("call"), "type": "function"}, json.dumps(arguments)
            calls.append(call | {"function": {"name": name, "arguments": text}})
            pieces = [call | {"function": {"name": name, "arguments": ""}}]
            pieces += [{"function": {"arguments": piece}} for piece in in_threes(text)]
            deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]
        message = {"content": None, "tool_calls": calls}
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": ending}
    choices = [
        {"delta": delta, "finish_reason": None} for delta in [{"role": "assistant"}, *deltas]
    ]
    choices.append({"delta": {}, "finish_reason": ending})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, **each}]} for each in choices]
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, chunk | {"choices": [], "usage": usage}]


def responses(said, read, written):
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": "gpt-4o-mini"}
    events, items = [("created", {"response": head | {"output": [], "status": "in_progress"}})], []
    for index, each in enumerate([said] if isinstance(said, str) else said):
        item = {"id": new_id("item"), "status": "completed"}
        at = {"output_index": index, "item_id": item["id"]}
        if isinstance(each, str):
            part, at = {"type": "output_text", "annotations": []}, at | {"content_index": 0}
            item |= {"type": "message", "role": "assistant", "content": [part | {"text": each}]}
            blank, middle = {"content": []}, [("content_part.added", {"part": part | {"text": ""}})]
            middle += [("output_text.delta", {"delta": p, "logprobs": []}) for p in in_threes(each)]
        else:
            item |= {"type": "function_call", "call_id": new_id("call"), "name": each[0]}
            blank, item["arguments"] = {"arguments": ""}, json.dumps(each[1])
            pieces = in_threes(item["arguments"])
            middle = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces]
        events.append(("output_item.added", at | {"item": item | blank}))
        events += [(kind, at | fields) for kind, fields in middle]
        events.append(("output_item.done", at | {"item": item}))
        items.append(item)
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events.append(("completed", {"response": whole}))
    numbered = enumerate(events)
    return whole, [{"type": f"response.{k}", "sequence_number": n, **f} for n, (k, f) in numbered]


def messages(said, read, written):
    head = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-4-5",
    }
    start = head | {"content": [], "usage": {"input_tokens": read, "output_tokens": 1}}
    events, blocks = [{"type": "message_start", "message": start}], []
    for index, each in enumerate([said] if isinstance(said, str) else said):
        if isinstance(each, str):
            block, blank = {"type": "text", "text": each}, {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in in_threes(each)]
        else:
            block = {"type": "tool_use", "id": new_id("toolu"), "name": each[0], "input": each[1]}
            blank, pieces = {"input": {}}, in_threes(json.dumps(each[1]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | blank}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
        blocks.append(block)
    ending = {"stop_reason": "end_turn" if isinstance(said, str) else "tool_use"}
    usage = {"input_tokens": read, "output_tokens": written}
    events.append({"type": "message_delta", "delta": ending, "usage": usage})
    return head | ending | {"content": blocks, "usage": usage}, [*events, {"type": "message_stop"}]
