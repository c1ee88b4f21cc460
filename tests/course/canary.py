"""A loopback model server that wants a key, answers by the practice model's rules, and is as
careless as a server can be: each of its errors quotes the key."""

import asyncio
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from oxynb import LLMRequest, OxyError, PracticeLLM
from oxynb.records.messages import Messages
from tests.support.model_server import call, delta, events, refusal

REFUSED = "Please refuse this."


class CanaryServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.key = f"canary{secrets.token_hex(16)}"  # of no shape that is masked on sight
        self.answered = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def respond(self, body, authorization):
        if authorization != f"Bearer {self.key}" or REFUSED in str(body["messages"]):
            return refusal(401, f"Not accepted: {authorization}")
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        request = LLMRequest(Messages(body["messages"]), tuple(body.get("tools", ())), schema)
        try:
            reply = asyncio.run(PracticeLLM().complete(None, request))
        except OxyError:
            return refusal(404, f"No answer for {authorization}")
        self.answered += 1
        if isinstance(reply, str):
            return events(delta("stop", content=reply))
        calls = [
            call(each.name, json.dumps(each.arguments), index=n, id=secrets.token_hex(6))
            for n, each in enumerate(reply)
        ]
        return events(delta("tool_calls", tool_calls=calls))

    def leaks(self, folder):
        """The files that hold the key, or a long part of it."""
        part = self.key[10:26].encode()
        files = (file for file in folder.rglob("*") if file.is_file())
        return [file.name for file in files if part in file.read_bytes()]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, pieces = self.server.respond(body, self.headers["Authorization"])
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write("".join(pieces).encode())

    def log_message(self, *args):
        pass
