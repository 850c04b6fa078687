"""What `recon run --tag` runs. Whoever can open the home may run anything in it."""

from sqlalchemy import select

from recon_core.agreement import Agreement, fold_name
from recon_core.errors import did_you_mean
from recon_core.report.batch import Ending, Item
from recon_core.store import Home
from recon_core.store.tables import GroupRow, ReconciliationRow
from recon_core.workflow.access import find_version
from recon_core.workflow.errors import NotFound
from recon_core.workflow.groups import rows
from recon_core.workflow.groups.grid import uncounted, without_agreement
from recon_core.workflow.groups.values import Status
from recon_core.workflow.versions import agreement_of

_ENDINGS = {Status.LEFT_OUT: Ending.LEFT_OUT, Status.FAILED: Ending.ERROR}


def tagged(home: Home, tag: str) -> list[tuple[str, Agreement] | Item]:
    """The name and terms in force of each live reconciliation with the tag.

    A group's tag also gives an outcome for each of its tables that cannot run, so that none passes by being absent.
    """
    with home.read() as db:
        every = db.scalars(select(ReconciliationRow).order_by(ReconciliationRow.folded_name)).all()
        versions = {row.id: find_version(db, row) for row in every}
        tags = {row.id: versions[row.id].terms.get("tags", ()) for row in every if not row.archived_at}
        wanted = {each for each, own in tags.items() if fold_name(tag) in map(fold_name, own)}
        gaps = []
        if group := db.scalar(select(GroupRow).filter_by(tag=fold_name(tag))):
            plan = rows.plan_of(group)
            for member in rows.members_of(db, group.id):
                name = f"{group.name}: {member.title}"
                if member.left_out or not member.reconciliation_id:
                    status, (why,) = without_agreement(plan, member)
                    ending = _ENDINGS.get(status, Ending.INCOMPLETE)
                    gaps.append(Item(name, ending, f"Not compared. {why}", may_quote_rows=ending == Ending.ERROR))
                elif reason := uncounted(plan, member, versions[member.reconciliation_id]):
                    gaps.append(Item(name, Ending.INCOMPLETE, f"Not compared. {reason}"))
                else:
                    wanted.add(member.reconciliation_id)
        if not wanted and not gaps:
            advice = did_you_mean(tag, sorted({each for own in tags.values() for each in own}))
            raise NotFound(f"No stored agreement has the tag `{tag}`, so nothing was run. {advice}".strip())
        return [*((row.name, agreement_of(versions[row.id])) for row in every if row.id in wanted), *gaps]
