"""Mock webhook and SMTP servers on loopback, which record the messages that they receive."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.server.is_unavailable:
            self.server.received_messages.append(body | {"path": self.path})
        self.send_response(503 if self.server.is_unavailable else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


class MockWebhookServer(ThreadingHTTPServer):
    """Responds with 503 and records nothing while `is_unavailable` is true."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.received_messages = []
        self.is_unavailable = False

    @property
    def titles(self):
        return [alert["title"].removeprefix("Stroomlijn: ") for alert in self.received_messages]

    def get_message(self, title):
        """Return the body of the first alert with `title`."""
        return self.received_messages[self.titles.index(title)]["message"]


class _SmtpHandler(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received_messages.append(message_from_bytes(content, policy=policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


class MockSmtpServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _SmtpHandler)
        port = self.server_address[1]
        self.url = f"mailto://127.0.0.1:{port}?from=stroomlijn@example.org&to=ops@example.org"
        self.received_messages = []


@contextmanager
def serve_in_background(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
