"""Looking after a home: backups, pruning, purging and accounts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recon_core.cli.output import say
from recon_core.cli.verifying import show
from recon_core.text import counted

if TYPE_CHECKING:
    from recon_core.workflow import Home, PasswordLink

File = Annotated[Path, typer.Argument(help="The backup, a ZIP file.")]
Email = Annotated[str, typer.Argument(help="The person's email address.")]
Runs = Annotated[int | None, typer.Option(metavar="DAYS", help="Remove older runs that are neither signed nor shared.")]
Uploads = Annotated[
    int | None, typer.Option(metavar="DAYS", help="Remove older uploads that nothing is going to read.")
]


def backup(file: File) -> None:
    """Save the whole home as one file. The server can stay up."""
    from recon_core import workflow

    digest = workflow.back_up(workflow.Home.existing(), file)
    say(f"Saved {file}, with SHA-256 {digest}.", "It holds row values and the installation's secret. Keep it private.")


def restore(file: File) -> int:
    """Restore a backup into an empty home, and check it."""
    from recon_core import workflow

    home, found = workflow.restore_backup(file)
    say(f"Restored into {home.path}.")
    return show(found)


def prune(
    runs: Runs = None,
    uploads: Uploads = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would go.")] = False,
) -> None:
    """Remove old runs and uploads. With no age, it only finishes a removal that was cut short."""
    from rich.filesize import decimal

    from recon_core import workflow

    gone = workflow.prune(workflow.Home.existing(), runs=runs, uploads=uploads, dry_run=dry_run)
    what = f"{counted(gone.runs, 'run')} and {counted(gone.uploads, 'upload')}, {decimal(gone.bytes)} in all"
    say(f"{'Would remove' if dry_run else 'Removed'} {what}.")
    if runs is None and uploads is None:
        say("To remove old ones, give --runs DAYS or --uploads DAYS.")


def purge(
    run: Annotated[str, typer.Argument(help="The run's id, as in the address of its page.")],
    reason: Annotated[str, typer.Option(help="Why. It stays on record.")],
) -> None:
    """Erase a run's row values for good. Its verdict, totals, digests and signatures stay."""
    from recon_core import workflow

    done = workflow.purge_from_command(workflow.Home.existing(), run, reason)
    say(f"The row values of run {run} are purged. Backups and evidence packs still hold them.")
    if done.other_runs:
        say(f"Purge these too, as they read the same files or took over its notes: {', '.join(done.other_runs)}")


def add_person(
    email: Email,
    name: Annotated[str, typer.Option(help="As it stands beside their signatures.")],
    role: Annotated[str, typer.Option(help="viewer, steward or admin.")] = "viewer",
) -> None:
    """Add a person, and print the link at which they choose a password."""
    from recon_core import workflow

    home = workflow.Home.open()
    _hand_out(home, workflow.invite_from_command(home, email, name, role))


def reset_password(
    email: Email,
    end_now: Annotated[bool, typer.Option("--end-now", help="End their old password and logins at once.")] = False,
) -> None:
    """Print a link at which a person chooses a new password."""
    from recon_core import workflow

    home = workflow.Home.existing()
    _hand_out(home, workflow.reset_password_from_command(home, email, end_now=end_now))


def _hand_out(home: "Home", link: "PasswordLink") -> None:
    from recon_core import workflow

    say(*workflow.login_instructions(home, link))
