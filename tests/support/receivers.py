"""A mail server and a webhook receiver on this machine, which keep what they are sent."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from recon_core import workflow
from tests.support.programs import free_port


@contextmanager
def mail_server(port=None, **options):
    box = SimpleNamespace(port=port or free_port(), mails=[])

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            box.mails.append(
                (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
            )
            return "250 OK"

    controller = Controller(Handler(), "127.0.0.1", box.port, server_hostname="test", ready_timeout=60, **options)
    controller.start()
    try:
        yield box
    finally:
        controller.stop()


def send_mail_to(team, box):
    server = workflow.MailServer("127.0.0.1", box.port, "recon@example.com", workflow.Encryption.NONE)
    workflow.set_mail_server(team.admin, server)


@contextmanager
def webhook():
    """It answers with `status`, and only once `gate` is set."""
    hook = SimpleNamespace(posts=[], status=200, gate=threading.Event(), reached=threading.Event())
    hook.gate.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hook.reached.set()
            hook.gate.wait()
            if hook.status == 200:
                hook.posts.append(body)
            self.send_response(hook.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.url = f"http://127.0.0.1:{server.server_port}/services/very-secret-token"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield hook
        finally:
            hook.gate.set()
            server.shutdown()
