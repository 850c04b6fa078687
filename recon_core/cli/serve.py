"""`recon serve` and `recon demo`. Both end by becoming the Streamlit server, whose lifespan starts the worker."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recon_core.errors import ReconError
from recon_core.memory import collect_rarely
from recon_core.processes import running_module

if TYPE_CHECKING:
    from recon_core.workflow import Home

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
NoServe = Annotated[bool, typer.Option("--no-serve", help="Fill the demo home, and stop.")]


def serve(host: Host = "127.0.0.1", port: Port = 8501) -> None:
    """Serve the dashboard, and start a worker."""
    from recon_core import workflow

    home = workflow.Home.open()
    if workflow.is_demo(home):
        _require_loopback(host)
    _require_free(host, port)
    workflow.sso_provider()  # refuses settings that are incomplete now, and not at someone's login
    if workflow.needs_first_admin(home):
        typer.echo("This home has no accounts yet. Open it, and create the admin.")
        typer.echo(f"From another machine or through a proxy, that takes the setup token: {workflow.setup_token(home)}")
    _launch(home, host, port)


def demo(host: Host = "127.0.0.1", port: Port = 8501, no_serve: NoServe = False) -> None:
    """Fill a demo home with real runs of generated data, and serve it."""
    with running_module("recon_core.workflow.demo") as helper:  # first, so that both import the workflow at once
        from recon_core.workflow.demo import open_demo

        collect_rarely()
        _require_loopback(host)
        if not no_serve:
            _require_free(host, port)
        home = open_demo(progress=lambda step, _: typer.echo(f"Running {step}"), helper=helper)
    typer.echo(f"The demo is in {home.path}. Delete that folder to start afresh.")
    if not no_serve:
        _launch(home, host, port)


def app_file() -> Path:
    # An editable install also holds a copy under recon_app, which goes stale, so the checkout comes first.
    root = Path(__file__).resolve().parents[2]
    checkout = (root / "pyproject.toml").is_file() and (root / "app.py").is_file()
    return root / "app.py" if checkout else root / "recon_app" / "app.py"


def _require_loopback(host: str) -> None:
    from recon_core.workflow import is_loopback

    if not is_loopback(host):
        raise ReconError(
            f"A demo lets anyone in without a password, so it is not served on {host}. "
            "Leave out --host, or use `recon serve` with a home of your own."
        )


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as problem:
        cause = os.strerror(problem.errno) if problem.errno and problem.errno > 0 else "No such address"
        raise ReconError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None


def _launch(home: "Home", host: str, port: int) -> None:
    shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    home.served_at(f"http://{shown}:{port}")
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(app_file())]
    command += ["--server.address", host, "--server.port", str(port), "--logger.hideWelcomeMessage", "true"]
    if home.public_url:
        # Streamlit refuses a WebSocket from an origin that it does not know.
        command += ["--server.corsAllowedOrigins", home.public_url]
    environment = os.environ | {"RECON_HOME": str(home.path), "RECON_STORE_URL": home.store_url or ""}
    typer.echo(f"Recon is starting at {home.url}. Stop it with Ctrl+C.")
    home.close()
    if os.name == "nt":  # where exec starts a second process and lets this one end
        raise typer.Exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
