"""Makes the home that stands for a release, and its backup: python -m tests.released.make_home VERSION

Run it once, when that version is released. Its keys and passwords guard nothing but generated rows.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from recon_core import workflow
from recon_core.result import Cause
from recon_core.store import backup
from tests.support import homes

with tempfile.TemporaryDirectory() as folder:
    team = homes.new_team(Path(folder))
    window = {"column": "ordered_at", "start": "2024-09-01", "end": "2024-10-01"}
    reconciliation = homes.agreed(team, window=window, timezone="Europe/Berlin")
    homes.finished_run(team, reconciliation, target=homes.MATCHING)
    run = homes.finished_run(team, reconciliation)
    finding = workflow.run(team.steward, run).result.findings[0]
    workflow.change_cause(team.steward, run, Cause.TIMING, "Booked a day late", finding=finding.id)
    homes.signed_off(team, run)
    facts = {
        "run": run,
        "digest": workflow.run(team.admin, run).digest,
        "terms": workflow.reconciliation(team.admin, reconciliation).latest.agreement.to_yaml(),
        "link": workflow.share(team.steward, run, with_rows=True).token,
        "result": workflow.run(team.admin, run).result.to_dict(),
    }
    name = Path(__file__).with_name(sys.argv[1])
    backup.save(team.home, Path(f"{name}-backup.zip"))
    team.home.close()
    shutil.make_archive(str(name), "zip", folder)
    Path(f"{name}.json").write_text(json.dumps(facts, indent=1) + "\n")
