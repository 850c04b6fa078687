import sys

import pytest

from recon_core.cli import main


@pytest.fixture
def in_process(tmp_path, monkeypatch, capfd):
    """Runs a command in this process, on a home of its own. Gives its exit code and all that it printed."""
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "home"))

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["recon", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, "".join(capfd.readouterr())

    return command
