"""Makes a home with reviewed findings and sensitive keys: python -m tests.released.make_findings_home VERSION

Run it once, when that version is released. Its keys and passwords guard nothing but generated rows.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from recon_core import workflow
from tests.support import homes

HEADER, CHANNELS = "order_id,channel,holder,amount\n", ("web", "shop", "phone")
SOURCE = HEADER + "".join(f"K{n},{CHANNELS[n % 3]},H{n},{n * 7}.00\n" for n in (*range(1, 91), 1, 1))
TARGET = HEADER + "".join(f"K{n},{CHANNELS[n % 3]},H{n},{n * 700}\n" for n in range(1, 91) if n % 3 != 2)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        team = homes.new_team(Path(folder))
        orders = homes.agreed(
            team, SOURCE, TARGET, columns={name: {"sensitive": True} for name in ("order_id", "holder")}
        )
        run = homes.finished_run(team, orders, SOURCE, TARGET)
        for finding in workflow.run(team.steward, run).result.findings:
            if finding.rule == "absent_segment":
                workflow.assign_finding(team.steward, run, finding.id, team.target_owner.email, "Load phone orders")
            else:
                workflow.accept_finding(team.steward, run, finding.id, f"Known: {finding.rule}")
        team.home.close()
        shutil.make_archive(str(Path(__file__).with_name(f"findings-{sys.argv[1]}")), "zip", folder)
