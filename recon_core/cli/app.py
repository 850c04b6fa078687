"""The list of commands."""

import typer

from recon_core.cli import comparing, keys, serve

app = typer.Typer(
    name="recon",
    help="Reconcile two tables, learn why they differ, and have their owners sign the result.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (serve.demo, serve.serve, comparing.compare, comparing.run, keys.keys):
    app.command()(command)
