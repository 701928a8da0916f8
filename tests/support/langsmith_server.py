"""A loopback server that takes what the LangSmith client sends, and keeps it."""

import json
import threading
from collections import defaultdict
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LangSmithServer:
    def __init__(self):
        self.requests, self.bodies, self.posts = [], [], []
        self.spans, self.projects = defaultdict(dict), set()
        self.status, outer = 200, self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                outer._keep(self, self.rfile.read(int(self.headers.get("Content-Length") or 0)))
                self.send_response(outer.status)
                self.send_header("Content-Length", "2")
                self.end_headers()
                self.wfile.write(b"{}")

            do_GET = do_HEAD = do_POST = do_PATCH = handle_any

            def log_message(self, *args):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def _keep(self, request, body):
        self.requests.append(request.path)
        self.bodies.append(body)
        if request.path.endswith("/multipart"):
            head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
            for part in message_from_bytes(head + body).get_payload():
                verb, id, *field = part.get_param("name", header="Content-Disposition").split(".")
                value = json.loads(part.get_payload(decode=True))
                self.spans[id] |= {field[0]: value} if field else {k: v for k, v in value.items() if v is not None}
                if not field:
                    self.projects.add(value.get("session_name"))
                self.posts += [id] if verb == "post" and not field else []

    def named(self, name):
        return sorted((span for span in self.spans.values() if span["name"] == name), key=lambda s: s["dotted_order"])

    def path(self, span):
        """The names from the root down to the span."""
        parent = span.get("parent_run_id")
        return [*(self.path(self.spans[parent]) if parent else []), span["name"]]
