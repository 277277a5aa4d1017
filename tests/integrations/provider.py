"""A model provider on the loopback interface."""

import contextlib
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from .wire import FORMATS, Say, aws_frame, sse

PATIENCE = 10  # seconds after which a test that is stuck fails


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.seen = []
        self.say = Say()  # or a function of the request's body
        self.statuses = []  # of the next responses
        self.edit_stream = lambda events: events  # of the bytes of each event; a None drops the connection
        self.before_reply = lambda: None
        self.gzip = False
        self.more_headers = dict  # a function that gives them
        self.cuts_bodies = False

    @property
    def calls(self):
        return len(self.seen)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        server, path = self.server, urlsplit(self.path).path
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.seen.append(Seen(self.path, {name.lower(): value for name, value in self.headers.items()}, body))
        server.before_reply()
        if server.statuses:
            return self._send(
                {"type": "error", "error": {"type": "api_error", "message": "no"}}, server.statuses.pop(0)
            )
        encoded = aws_frame if path.endswith("/invoke-with-response-stream") else sse
        if "/model/" in path or "/publishers/" in path:  # Bedrock and Vertex
            path, body = "/v1/messages", {"model": "in-the-url", "stream": encoded is aws_frame} | body
        if path not in FORMATS:
            return self._send({"input_tokens": 3, "object": "response.input_tokens"})
        reply_to, events_of = FORMATS[path]
        reply = reply_to(server.say(body) if callable(server.say) else server.say, body)
        if not body.get("stream"):
            return self._send(reply)
        return self._stream(server.edit_stream([encoded(event) for event in events_of(reply, body)]))

    def _start(self, status, headers):
        self.send_response(status)
        ids = {"x-request-id": "req_provider", "request-id": "req_provider", "retry-after-ms": "1"}
        for name, value in (ids | headers | self.server.more_headers()).items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, reply, status=200):
        content, headers = json.dumps(reply).encode(), {"content-type": "application/json"}
        if self.server.gzip:
            content, headers["content-encoding"] = gzip.compress(content), "gzip"
        self._start(status, headers | {"content-length": len(content)})
        self.wfile.write(content[:10] if self.server.cuts_bodies else content)
        self.close_connection |= self.server.cuts_bodies

    def _stream(self, chunks):
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for chunk in chunks:
            if chunk is None:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")


@contextlib.contextmanager
def serving():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        yield provider
        provider.shutdown()
