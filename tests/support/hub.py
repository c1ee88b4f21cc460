"""A loopback server that hands out files as Hugging Face does."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "c" * 40


class Hub(ThreadingHTTPServer):
    """`files` has the bytes of one repository's files. `claims` may misstate a size or checksum."""

    def __init__(self, repo, files, **claims):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repo, self.files, self.requests = repo, files, []
        self.facts = {
            name: {"size": len(data), "oid": hashlib.sha256(data).hexdigest(), **claims}
            for name, data in files.items()
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append((self.command, path))
        name, headers = path.rpartition("/")[2], {}
        if hub.repo not in path:
            return self.send_error(404)
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": name, **facts, "lfs": {**facts, "pointerSize": 134}}
                for name, facts in hub.facts.items()
            ]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in hub.files]
            body = json.dumps({"id": hub.repo, "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body, facts = hub.files[name], hub.facts[name]
            headers = {"X-Repo-Commit": COMMIT, "ETag": facts["oid"]}
            headers["Content-Length"] = facts["size"]
        self.send_response(200)
        for key, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(key, str(value))
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *args):
        pass
