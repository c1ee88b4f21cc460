"""A loopback server that answers a model's requests with whatever a test scripts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def call(name=None, arguments="", **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


def events(*payloads, done=True):
    lines = (f"data: {json.dumps(p, ensure_ascii=False)}\n\n" for p in payloads)
    return 200, {"Content-Type": "text/event-stream"}, [*lines, *["data: [DONE]\n\n"] * done]


def whole(finish="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish}
    body = {"choices": [choice], "usage": usage or {"prompt_tokens": 7, "completion_tokens": 3}}
    return 200, {"Content-Type": "application/json"}, [json.dumps(body)]


def refusal(status, message, headers=None, **fields):
    body = json.dumps({"error": {"message": message, **fields}})
    return status, {"Content-Type": "application/json", **(headers or {})}, [body]


class ModelServer(ThreadingHTTPServer):
    """Each response is (status, headers, pieces of the body)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.responses, self.requests, self.headers, self.paths = [], [], [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def respond(self, path, request):
        return self.responses.pop(0)

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        status, headers, pieces = self.server.respond(self.path, request)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        try:
            for piece in pieces:
                self.wfile.write(piece.encode())
        except ConnectionError:
            pass  # the client has heard enough

    def log_message(self, *args):
        pass
