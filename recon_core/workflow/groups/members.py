"""Making a group, and which tables are in it: pairing them by name, adopting earlier agreements, and dropped tables."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import delete, func, select

from recon_core.agreement import SIDES, SideName, fold_name, other
from recon_core.result.encoding import encode
from recon_core.sources.databases import CatalogEntry
from recon_core.store.tables import EventRow, GroupRow, MemberRow, ReconciliationRow, VersionRow, now
from recon_core.workflow.agreements import reconciliations
from recon_core.workflow.base import access
from recon_core.workflow.base.access import UserTransaction, normalise_name, read_as, visible_to, write_as
from recon_core.workflow.base.errors import Refused
from recon_core.workflow.base.events import event_view
from recon_core.workflow.base.validation import clean_text, email_address
from recon_core.workflow.connections.browsing import tables
from recon_core.workflow.groups import rows
from recon_core.workflow.groups.terms import Template
from recon_core.workflow.groups.values import GroupPlan, Schema, TablePair
from recon_core.workflow.views.admin import User

_LONGEST_NAME = 60  # leaves room for a table's name within a reconciliation's


def pair(me: User, plan: GroupPlan) -> list[TablePair]:
    """Every table of the two schemas, paired by name. Only the catalogs are read."""
    found = {side: tables(me, plan.side(side).connection, plan.side(side).schema) for side in SIDES}
    return pair_tables(plan, found)


def create(me: User, name: str, plan: GroupPlan) -> str:
    """Store the group and its pairs, and return its id. `prepare` then makes the agreements."""
    pairs = pair(me, plan)
    template = validate_template(name, plan)
    name, tag, plan = template.name, template.tag, template.plan
    with write_as(me) as tx:
        tx.require_steward("make a group")
        access.require_connections(tx.db, tx.person, rows.connections_of(plan))
        pairs = paired_as_before(tx, template, pairs)
        if not any(each.source and each.target for each in pairs):
            raise Refused("No table has a partner. Check the two schemas, and the patterns of their names.")
        access.require_owner_access(tx.db, (plan.side(side).owner for side in SIDES), rows.connections_of(plan))
        require_free_name(tx, name)
        group = GroupRow(name=name, tag=tag, plan=encode(plan), author_id=tx.person.id)
        tx.db.add(group)
        tx.db.flush()
        _add(tx, group, pairs)
        tx.record("group.made", group.id, name=name, tables=len(pairs))
        return group.id


def look_again(me: User, group_id: str) -> None:
    """List both schemas anew. A pair stays even if a table of it has gone, and counts as failed."""
    with read_as(me) as tx:
        plan = rows.plan_of(rows.group_to_change(tx, group_id))
    pairs = pair(me, plan)
    with write_as(me) as tx:
        _list_again(tx, rows.group_to_change(tx, group_id), pairs)


def pair_by_hand(me: User, group_id: str, source_id: str, target_id: str) -> None:
    """Join two members that have no partner: a table and its renamed copy."""
    with write_as(me) as tx:
        group = rows.group_to_change(tx, group_id)
        source, target = (rows.find_member(tx, group, each) for each in (source_id, target_id))
        if source.target_table or target.source_table:
            raise Refused("Choose one table of each side, both without a partner.")
        source.target_table, source.left_out = target.target_table, None
        tx.db.delete(target)
        tx.record("group.tables_paired", group.id, source=source.source_table, target=source.target_table)


def leave_out(me: User, group_id: str, member_id: str, reason: str | None) -> None:
    """Stop counting a table. It stays in the grid with the reason. None takes it back in.

    One with a live agreement can be left out only if a side no longer has it, and that agreement is then archived.
    """
    if reason is None:
        with write_as(me) as tx:
            group = rows.group_to_change(tx, group_id)
            take_back(tx, group, rows.find_member(tx, group, member_id))
        return
    with read_as(me) as tx:
        group = rows.group_to_change(tx, group_id)
        member, plan = rows.find_member(tx, group, member_id), rows.plan_of(group)
        reason, own, live = clean_text(reason, "reason for leaving it out"), rows.pair_of(member), _live(tx, member)
    lacking = sides_missing_table(plan, own, pair(me, plan)) if live else []
    if live and lacking:
        reason = f"{reason.rstrip('.')}. {describe_missing(plan, lacking)}"
        reconciliations.archive(me, live, reason)
    with write_as(me) as tx:
        member = rows.find_member(tx, rows.group_to_change(tx, group_id), member_id)
        if _live(tx, member):
            raise Refused(
                f"{member.title} has an agreement, and both sides have the table. Archive that agreement first, "
                "then leave the table out."
            )
        member.left_out = f"Left out by {tx.person.name}: {reason}"
        tx.record("group.table_left_out", group_id, table=member.title, reason=reason, dropped=lacking)


def remove(me: User, group_id: str) -> None:
    """Forget the group. Its reconciliations and their runs stay."""
    with write_as(me) as tx:
        group = rows.group_to_change(tx, group_id)
        tx.db.execute(delete(MemberRow).filter_by(group_id=group.id))
        tx.db.delete(group)
        tx.record("group.removed", group.id, name=group.name)


def pair_tables(plan: GroupPlan, tables: Mapping[SideName, Sequence[CatalogEntry]]) -> list[TablePair]:
    """Every table of both schemas, once: with its partner, alone, or left out by its side's pattern."""
    places = {(normalise_name(plan.side(side).connection), plan.side(side).schema) for side in SIDES}
    patterns = {side: _validate_pattern(plan.side(side).pattern) for side in SIDES}
    if len(places) == 1 and patterns["source"].casefold() == patterns["target"].casefold():
        raise Refused("Both sides are the same tables. Choose another schema, or give each side its own pattern.")
    stems: dict[str, dict[SideName, list[tuple[str, str]]]] = defaultdict(lambda: {side: [] for side in SIDES})
    outside: dict[object, TablePair] = {}
    for side in SIDES:
        for table in tables[side]:
            stem = _stem(patterns[side], table.table)
            rival = _stem(patterns[other(side)], table.table) if len(places) == 1 else None
            # Within one schema a table belongs to the side whose pattern says more about it.
            if rival and (not stem or (len(rival), side) < (len(stem), "target")):
                continue
            if stem:
                stems[stem.casefold()][side].append((stem, table.name))
            else:
                reason = f"Its name does not fit `{patterns[side]}`."
                outside.setdefault(
                    (len(places) == 1 or side, table.name), _unpaired(side, table.table, table.name, reason)
                )
    pairs = [pair for alike in stems.values() for pair in _paired(alike)]
    return sorted([*pairs, *outside.values()], key=lambda pair: pair.title.casefold())


def find_adoptable(tx: UserTransaction, template: Template, pair: TablePair) -> ReconciliationRow | None:
    """The reconciliation that an earlier group of this name had for exactly this pair of tables, if any."""
    found = (each for each in _of_source(tx, template, pair) if each.terms["target"].get("table") == pair.target)
    return next((each.reconciliation for each in found), None)


def paired_as_before(tx: UserTransaction, template: Template, pairs: Sequence[TablePair]) -> list[TablePair]:
    """Add to `pairs` the pairings that an earlier group of this name made by hand."""
    alone = {each.target: each for each in pairs if not each.source}
    found = []
    for pair in (each for each in pairs if each.source):
        earlier = [] if pair.target else _of_source(tx, template, pair)
        named = (each.terms["target"].get("table") for each in earlier)
        if partner := next((name for name in named if name in alone), None):
            del alone[partner]
            found.append(replace(pair, target=partner, left_out=None))
        else:
            found.append(pair)
    return [*found, *alone.values()]


def blank_template(template: Template) -> Template:
    """The template with only its connections and schemas. Whatever the real one adds is applied to adopted tables."""
    source, target = (Schema(own.connection, own.schema) for own in (template.plan.source, template.plan.target))
    return replace(template, plan=GroupPlan(source, target, ignore=()))


def sides_missing_table(plan: GroupPlan, pair: TablePair, listing: Sequence[TablePair]) -> list[SideName]:
    """The sides whose schema no longer holds the pair's table."""
    sources, targets = {each.source for each in listing}, {each.target for each in listing}
    # Within one schema each table is listed once, on the side that its name suggests.
    if len({(normalise_name(own.connection), own.schema) for own in (plan.source, plan.target)}) == 1:
        sources = targets = sources | targets
    held = (pair.source in sources, pair.target in targets)
    return [side for side, there in zip(SIDES, held, strict=True) if not there]


def describe_missing(plan: GroupPlan, lacking: Sequence[SideName]) -> str:
    if len(lacking) == len(SIDES):
        return "Neither side has the table any more."
    return f"{plan.side(lacking[0]).name} no longer has the table, but {plan.side(other(lacking[0])).name} does."


def note_dropped(
    tx: UserTransaction, group: GroupRow, paired: Sequence[MemberRow], listing: Sequence[TablePair]
) -> list[str]:
    """Fail each pair that lacks a table, whatever its last run said, and return their titles.

    One that was left out for lack of a table counts again once both sides have it.
    """
    plan, excused, dropped = rows.plan_of(group), _left_out_by_hand(tx, group), []
    for member in paired:
        lacking = sides_missing_table(plan, rows.pair_of(member), listing)
        if lacking and not member.left_out:
            member.keyless = False
            rows.note_problem(
                member, f"{describe_missing(plan, lacking)} Restore it and run it again, or leave it out."
            )
            dropped.append(member.title)
        elif not lacking and member.left_out and excused.get(member.title):
            take_back(tx, group, member, "Both sides have the table again.")
    return dropped


def take_back(tx: UserTransaction, group: GroupRow, member: MemberRow, reason: str | None = None) -> None:
    member.left_out = None
    if member.reconciliation_id:
        rows.note_problem(member, "It was left out, and has not run since it was taken back in.")
    tx.record("group.table_taken_back", group.id, table=member.title, reason=reason)


def pair_anew(tx: UserTransaction, group: GroupRow, before: Sequence[TablePair], after: Sequence[TablePair]) -> None:
    """List the tables again after a change of patterns. Pairs stay, and so does a table that somebody left out."""
    alone = {(each.source, each.target, bool(each.left_out)) for each in before if not (each.source and each.target)}
    by_hand = _left_out_by_hand(tx, group)
    for member in rows.members_of(tx.db, group.id):
        as_listed = (member.source_table, member.target_table, bool(member.left_out)) in alone
        if as_listed and not (member.left_out and member.title in by_hand):
            tx.db.delete(member)
    _list_again(tx, group, after)


def validate_template(name: str, plan: GroupPlan, tag: str | None = None) -> Template:
    """Clean a group's name and plan, and refuse a fault that every table would have. `tag` defaults from the name."""
    name = clean_text(name, "group's name", limit=_LONGEST_NAME)
    source, target = (
        replace(own, owner=email_address(clean_text(own.owner, f"owner of {own.name}")))
        for own in (plan.source, plan.target)
    )
    ignore = tuple(each.strip() for each in plan.ignore if each.strip())
    if any(not each.strip("*") for each in ignore):
        raise Refused("`*` alone would ignore every column. Name the load columns more closely, as in `etl_*`.")
    plan = replace(plan, source=source, target=target, ignore=ignore, grain=clean_text(plan.grain, "grain"))
    template = Template(name, tag or _tag(name), plan)
    template.agreement(TablePair("table", "source", "target"), ["id"])
    return template


def require_free_name(tx: UserTransaction, name: str, own: GroupRow | None = None) -> None:
    for group in tx.db.scalars(select(GroupRow)):
        if group is not own and _tag(name) in (group.tag, _tag(group.name)):
            raise Refused(
                f"Another group is or was called {name}, or nearly so. Edit that one, or give this one another name."
            )


def _validate_pattern(pattern: str) -> str:
    pattern = pattern.strip() or "*"
    if pattern.count("*") != 1:
        raise Refused(f"`{pattern}` needs one `*`, for the part of the name that both sides share, as in `stg_*`.")
    return pattern


def _stem(pattern: str, table: str) -> str | None:
    found = re.fullmatch("(.+)".join(map(re.escape, pattern.split("*"))), table, re.IGNORECASE | re.DOTALL)
    return found[1] if found else None


def _paired(alike: Mapping[SideName, list[tuple[str, str]]]) -> list[TablePair]:
    """Where several names differ in case alone, only those that are spelled alike are paired."""
    sources, targets = alike["source"], list(alike["target"])
    if len(sources) == len(targets) == 1:
        return [TablePair(sources[0][0], sources[0][1], targets[0][1])]
    pairs = []
    for stem, name in sources:
        if partner := next((each for each in targets if each[0] == stem), None):
            targets.remove(partner)
        pairs.append(TablePair(stem, name, partner[1] if partner else None))
    return pairs + [_unpaired("target", stem, name) for stem, name in targets]


def _unpaired(side: SideName, title: str, name: str, left_out: str | None = None) -> TablePair:
    return TablePair(title, name if side == "source" else None, name if side == "target" else None, left_out)


def _of_source(tx: UserTransaction, template: Template, pair: TablePair) -> list[VersionRow]:
    """The versions in force that bear the group's name or tag and read this source table, and are in no group."""
    taken = select(MemberRow.reconciliation_id).where(MemberRow.reconciliation_id.is_not(None))
    query = (
        select(VersionRow)
        .join(ReconciliationRow)
        .where(
            VersionRow.number == func.coalesce(ReconciliationRow.agreed, ReconciliationRow.latest),
            VersionRow.terms["source", "table"].as_string() == pair.source,
            ReconciliationRow.id.not_in(taken),
            visible_to(tx.person),
        )
        .order_by(ReconciliationRow.archived_at.is_not(None), ReconciliationRow.created_at)
    )

    def is_ours(version: VersionRow) -> bool:
        named = version.reconciliation.folded_name == fold_name(template.name_of(pair))
        tagged = template.tag in map(fold_name, version.terms.get("tags", ()))
        return (named or tagged) and rows.on_its_connections(template.plan, version)

    return [version for version in tx.db.scalars(query).all() if is_ours(version)]


def _left_out_by_hand(tx: UserTransaction, group: GroupRow) -> dict[str, bool]:
    """For the title of each table that somebody left out, whether a side had dropped it. Only the trail keeps this."""
    query = select(EventRow).filter_by(subject=group.id, action="group.table_left_out").order_by(EventRow.number)
    details = (event_view(row).details for row in tx.db.scalars(query))
    return {each.get("table", ""): bool(each.get("dropped")) for each in details}


def _list_again(tx: UserTransaction, group: GroupRow, pairs: Sequence[TablePair]) -> None:
    members = rows.members_of(tx.db, group.id)
    kept = [each for each in members if each.source_table and each.target_table]
    sources, targets = {each.source_table for each in kept}, {each.target_table for each in kept}
    alone = {(each.source_table, each.target_table): each for each in members if each not in kept}
    new = []
    for found in pairs:
        source = None if found.source in sources else found.source
        target = None if found.target in targets else found.target
        if (source or target) and not alone.pop((source, target), None):
            new.append(replace(found, source=source, target=target))
    # A source table that has gone was never shown to have arrived, so it stays until someone leaves it out.
    arrived = {each.source for each in new}
    gone = [each for each in alone.values() if not each.source_table or each.source_table in arrived]
    for member in gone:
        tx.db.delete(member)
    _add(tx, group, new)
    group.listed_at = now()
    dropped = note_dropped(tx, group, kept, pairs)
    tx.record("group.listed_again", group.id, added=len(new), removed=len(gone), dropped=dropped)


def _tag(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.casefold()).strip("-") or name


def _live(tx: UserTransaction, member: MemberRow) -> str | None:
    """The id of a member's reconciliation, unless it has none or that is archived."""
    row = tx.reconciliation(member.reconciliation_id) if member.reconciliation_id else None
    return row.id if row and not row.archived_at else None


def _add(tx: UserTransaction, group: GroupRow, pairs: Sequence[TablePair]) -> None:
    tx.db.add_all(
        MemberRow(group_id=group.id, title=p.title, source_table=p.source, target_table=p.target, left_out=p.left_out)
        for p in pairs
    )
