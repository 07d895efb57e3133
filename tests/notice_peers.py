"""A mail server and a webhook on loopback, which keep what they are sent."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from apprise import apprise as pools

from harness import free_ports

PASSWORD = "s3cret-Pa55"
TOKEN = "t0ken-of-the-hook"


def _end_sending_threads():
    """Apprise keeps a pool of threads for the life of the process. Another size makes a new one."""
    pool = pools.get_shared_executor()
    pools.set_pool_size(pools.pool_size + 1)
    pool.shutdown()


class MailServer:
    """It needs a password, and refuses recipients who are called nobody."""

    def __init__(self):
        self.port = free_ports()
        self.mails = []
        self._controller = None

    def url(self, to="qc@plant.test", password=PASSWORD):
        return f"mailto://station:{password}@127.0.0.1:{self.port}?from=station@plant.test&to={to}"

    def start(self):
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="mail.plant.test",
            ready_timeout=60,
            auth_require_tls=False,
            authenticator=self._authenticate,
        )
        self._controller.start()
        return self

    def stop(self):
        _end_sending_threads()
        if self._controller:
            self._controller.stop()
            self._controller = None

    def subjects(self):
        return [mail["Subject"] for mail in self.mails]

    def _authenticate(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


class Webhook:
    """It answers with `status`, and keeps only what it has accepted."""

    def __init__(self):
        self.status = 200
        self.posts = []
        self.paths = []
        self.tries = 0
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                hook.tries += 1
                if hook.status == 200:
                    hook.paths.append(self.path)
                    hook.posts.append(json.loads(body))
                self.send_response(hook.status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook/{TOKEN}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        _end_sending_threads()
        self._server.shutdown()
        self._server.server_close()

    def titles(self):
        return [post["title"].partition(": ")[2] for post in self.posts]
