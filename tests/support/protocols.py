"""Replies in the Responses and Messages protocols, for the loopback server."""

import json

from tests.support.model_server import events


def body(payload):
    return 200, {"Content-Type": "application/json"}, [json.dumps(payload)]


def said(text, id="msg_1", **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": id, "role": "assistant", "content": content, **fields}


def function_call(name, arguments, id="1"):
    ids = {"id": f"fc_{id}", "call_id": f"call_{id}"}
    return {"type": "function_call", "name": name, "arguments": arguments, **ids}


def reasoning(id):
    summary = [{"type": "summary_text", "text": f"thought {id}"}]
    return {"type": "reasoning", "id": f"rs_{id}", "summary": summary, "encrypted_content": id * 3}


def response(*items, stream=True, status="completed", **fields):
    whole = {"object": "response", "status": status, "output": items, **fields}
    if not stream:
        return body(whole)
    sent = [{"type": "response.created", "response": {"error": None}}]
    for item in items:
        text = "".join(part.get("text", "") for part in item.get("content", ()))
        for kind, all_of_it in (
            ("output_text", text),
            ("function_call_arguments", item.get("arguments", "")),
        ):
            sent += [
                {"type": f"response.{kind}.delta", "item_id": item["id"], "delta": piece}
                for piece in in_threes(all_of_it)
            ]
        sent.append({"type": "response.output_item.done", "item": item})
    return events(*sent, {"type": f"response.{status}", "response": whole}, done=False)


def text_block(text):
    return {"type": "text", "text": text}


def tool_use(name, input, id="toolu_1"):
    return {"type": "tool_use", "id": id, "name": name, "input": input}


def thinking(text):
    return {"type": "thinking", "thinking": text, "signature": f"signed {text}"}


def message(*blocks, stream=True, stop="end_turn", usage=None, **fields):
    usage, ending = (
        usage or {"input_tokens": 7, "output_tokens": 3},
        {"stop_reason": stop, **fields},
    )
    if not stream:
        return body({"type": "message", "content": blocks, "usage": usage, **ending})
    sent = [{"type": "message_start", "message": {"usage": {**usage, "output_tokens": 1}}}]
    for index, block in enumerate(blocks):
        texts = {key: block[key] for key in ("text", "thinking", "signature") if key in block}
        start = block | dict.fromkeys(texts, "")
        if "input" in block:
            start["input"], texts["partial_json"] = {}, json.dumps(block["input"])
        sent.append({"type": "content_block_start", "index": index, "content_block": start})
        sent += [
            {"type": "content_block_delta", "index": index, "delta": {key: piece}}
            for key, text in texts.items()
            for piece in in_threes(text)
        ]
    counted = {"output_tokens": usage["output_tokens"], "input_tokens": None}
    sent += [{"type": "message_delta", "delta": ending, "usage": counted}, {"type": "message_stop"}]
    return events(*sent, done=False)


def in_threes(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]
