"""Places where files arrive: a folder, moto's S3 server and an SFTP server, the last two on 127.0.0.1."""

import base64
import hashlib
import io
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import quote

import httpx
import pytest

from recon_core.sources.places import Place
from tests.support.quick import skip_if_quick

HOST, USER, PASSWORD = "127.0.0.1", "recon", "s3cret/of+the@tests"


@dataclass
class Drop:
    """`put` sends a file as its sender would. A path that starts with ../ lies beside the connection's folder."""

    kind: str
    values: dict[str, str]
    url: str
    put: Callable[[str, str], None]

    def place(self, **changes):
        return Place.from_fields("drop", self.kind, self.values | changes)


@dataclass
class SftpServer:
    port: int
    fingerprint: str
    public_key: str
    private_key: str  # of the user, under the passphrase PASSWORD
    logins: list[str] = field(default_factory=list)  # each attempt
    hides_links: bool = False  # it lists a link as what that leads to


def _writer(root):
    def put(path, text):
        (file := root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        os.utime(file, (time.time() - 60,) * 2)

    root.mkdir()
    return put


@pytest.fixture
def folder_drop(tmp_path):
    root = tmp_path / "incoming"
    return Drop("folder", {"path": str(root)}, f"file://{root}", _writer(root))


@pytest.fixture
def sftp_drop(sftp_server, tmp_path):
    root, server = tmp_path / "incoming", sftp_server
    server.logins, server.hides_links = [], False
    values = {"host": HOST, "port": str(server.port), "user": USER, "password": PASSWORD, "path": str(root)}
    url = f"sftp://{USER}:{quote(PASSWORD, safe='')}@{HOST}:{server.port}{root}?host_key={server.fingerprint}"
    return Drop("sftp", values | {"host_key": server.fingerprint}, url, _writer(root))


@pytest.fixture
def s3_drop(s3_server):
    endpoint, client = s3_server
    bucket = f"bucket-{secrets.token_hex(4)}"
    client.put(f"/{bucket}").raise_for_status()

    def put(path, text):
        client.put(f"/{bucket}/{quote(os.path.normpath(f'incoming/{path}'))}", content=text).raise_for_status()

    values = {"bucket": bucket, "path": "/incoming", "region": "us-east-1", "endpoint": endpoint, "user": USER}
    url = f"s3://{USER}:{quote(PASSWORD, safe='')}@{bucket}/incoming?region=us-east-1&endpoint={endpoint}"
    return Drop("s3", values | {"password": PASSWORD}, url, put)


@pytest.fixture(params=["folder", "sftp", "s3"])
def any_drop(request):
    return request.getfixturevalue(f"{request.param}_drop")


@pytest.fixture
def no_pause(monkeypatch):
    """A file that was just written is otherwise given two seconds."""
    monkeypatch.setattr("recon_core.sources.places.folder.JUST_WRITTEN", timedelta())


@pytest.fixture(scope="session")
def s3_server(request):
    skip_if_quick(request)
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    server = make_server(HOST, 0, create_backend_app("s3"), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    endpoint = f"http://{HOST}:{server.port}"
    headers = {"Authorization": "any", "Content-Type": "application/octet-stream"}
    with httpx.Client(base_url=endpoint, headers=headers, trust_env=False) as client:
        yield endpoint, client
    server.shutdown()


@pytest.fixture(scope="session")
def sftp_server(request):
    skip_if_quick(request)
    import paramiko

    host_key, user_key, written = paramiko.ECDSAKey.generate(), paramiko.ECDSAKey.generate(), io.StringIO()
    user_key.write_private_key(written, PASSWORD)
    listener = socket.create_server((HOST, 0))
    fingerprint = base64.b64encode(hashlib.sha256(host_key.asbytes()).digest()).decode().rstrip("=")
    public = f"{host_key.get_name()} {host_key.get_base64()}"
    server = SftpServer(listener.getsockname()[1], f"SHA256:{fingerprint}", public, written.getvalue())

    class Logins(paramiko.ServerInterface):
        def check_auth_password(self, username, password):
            return self._attempt(username, password == PASSWORD)

        def check_auth_publickey(self, username, key):
            return self._attempt(username, key == user_key)

        def check_channel_request(self, kind, chanid):
            return paramiko.OPEN_SUCCEEDED

        def _attempt(self, username, is_right):
            server.logins.append(username)
            return paramiko.AUTH_SUCCESSFUL if is_right and username == USER else paramiko.AUTH_FAILED

    class Files(paramiko.SFTPServerInterface):
        def list_folder(self, path):
            try:
                names = os.listdir(path)  # noqa: PTH208
            except OSError as problem:
                return paramiko.SFTPServer.convert_errno(problem.errno)
            stat = os.stat if server.hides_links else os.lstat
            return [paramiko.SFTPAttributes.from_stat(stat(f"{path}/{name}"), name) for name in names]

        def canonicalize(self, path):
            return os.path.realpath(path)

        def open(self, path, flags, attr):
            handle = paramiko.SFTPHandle(flags)
            handle.readfile = open(path, "rb")  # noqa: PTH123, SIM115
            return handle

    def serve():
        with suppress(OSError):
            while True:
                peer = listener.accept()[0]
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                transport = paramiko.Transport(peer)
                transport.add_server_key(host_key)
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Files)
                transport.start_server(threading.Event(), Logins())

    threading.Thread(target=serve, daemon=True).start()
    with listener:
        yield server
