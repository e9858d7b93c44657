"""HTTP and SMTP servers on loopback that record the notifications they get."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from broker import free_port

SECRET = "hunter2secret"


class Webhook:
    """Answers with `status`. While `answering` is clear, it keeps each caller waiting."""

    def __init__(self):
        self.messages, self.attempts, self.status, self.answering = [], 0, 200, threading.Event()
        self.answering.set()
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), inbox.status
                inbox.attempts += 1
                inbox.answering.wait()
                if status == 200:
                    inbox.messages.append(message)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"json://me:{SECRET}@127.0.0.1:{self._server.server_port}/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


class MailServer:
    def __init__(self):
        self.messages, port = [], free_port()
        self._controller = Controller(self, "127.0.0.1", port, server_hostname="localhost", ready_timeout=60)
        self.url = f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&from=vibmon@example.org&to={SECRET}@example.org"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_DATA(self, _server, _session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    @property
    def titles(self):
        return [message["Subject"] for message in self.messages]
