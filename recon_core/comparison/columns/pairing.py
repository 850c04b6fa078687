"""Pairs the source's columns with the target's, and gives each pair its role. It looks at names, not at values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from recon_core.agreement import SIDES, Agreement, ColumnTerms, SideName, fold_name, other
from recon_core.errors import AgreementError, UnknownColumn, did_you_mean
from recon_core.result import Both, ColumnLayout, Layout
from recon_core.result.scope import ColumnRole


@dataclass(frozen=True, eq=False)
class ColumnPair:
    """A column of the comparison, with its name on each side that has it. `at` is its position among all pairs."""

    at: int
    name: str
    role: ColumnRole
    names: Both[str | None]
    terms: ColumnTerms

    def on(self, side: SideName) -> bool:
        return self.names[side] is not None

    def uses(self, column: "ColumnPair") -> bool:
        """Whether one of its expressions names another column."""
        for side in SIDES:
            if (sql := self.terms.sql(side)) and (name := column.names[side]):
                spellings = map(fold_name, {name, name.replace('"', '""'), name.replace("`", "``")})
                if any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", sql.casefold()) for each in spellings):
                    return True
        return False

    @property
    def computed_on_both(self) -> bool:
        """Whether it is compared between two expressions, which can both go wrong in the same way."""
        return self.role == "compare" and all(map(self.terms.sql, SIDES))


@dataclass(frozen=True)
class Pairing:
    agreement: Agreement
    pairs: tuple[ColumnPair, ...]
    key: tuple[str, ...]
    vanished: tuple[str, ...]  # agreed columns that neither side has
    reads_ignored: bool = False
    adds_rows: bool = False  # any column of numbers may be summed, as when passes are proposed

    def find(self, name: str, term: str, *sides: SideName) -> ColumnPair:
        """The column that a term names, by the source's name or else the target's. It must be on `sides`."""
        wanted = fold_name(name)
        by_name = (pair for pair in self.pairs if fold_name(pair.name) == wanted)
        by_target = (pair for pair in self.pairs if fold_name(pair.names.target or "") == wanted)
        orders = (by_target, by_name) if sides == ("target",) else (by_name, by_target)
        found = next(orders[0], None) or next(orders[1], None)
        for side in sides or ("source",):
            if found is None or (sides and not found.on(side)):
                names = (pair.names[side] or "" for pair in self.pairs if pair.on(side))
                raise not_a_column(name, self.agreement, side, term, list(names))
        assert found is not None
        return found

    def window(self, side: SideName) -> ColumnPair | None:
        """The column that dates this side's rows for the window, if the window applies to it."""
        window = self.agreement.window
        if window is None or window.applies_to not in ("both", side):
            return None
        if side == "target" and window.target_column:
            return self.find(window.target_column, "The window's `target_column`", "target")
        found = self.find(window.column, "The window's column")
        return found if found.on(side) else self.find(window.column, "The window's column", side)

    def id_of(self, side: SideName) -> ColumnPair | None:
        """The column that names a row of this side under `match`."""
        name = self.agreement.match.ids.get(side) if self.agreement.match else None
        return self.find(name, "`ids`", side) if name else None

    def of_passes(self) -> list[ColumnPair]:
        """The columns that the passes use."""
        named = ((each, name, sides) for each in self.agreement.passes for name, sides in each.columns())
        return [self.find(name, f"The pass “{each.name}”", *sides) for each, name, sides in named]

    def unchecked_operands(self, side: SideName, names: Sequence[str]) -> list[str]:
        """Those of `names`, columns of one side, that are not also compared directly."""
        compared = (pair for pair in self.pairs if pair.role in ("key", "compare") and not pair.terms.sql(side))
        checked = {fold_name(pair.names[side] or "") for pair in compared}
        return [name for name in names if fold_name(name) not in checked]

    def roll_up(self, side: SideName) -> dict[int, str] | None:
        """How each rolled-up column of this side is combined, by position."""
        terms = self.agreement.side(side).roll_up
        if terms is None:
            return None
        found = [(self.find(name, "`roll_up`", side), how) for name, how in terms.items()]
        for pair, _ in found:
            if pair.role == "key":
                raise AgreementError(f"`{pair.name}` is part of the key, so `roll_up` cannot combine it. Take it out.")
        return {pair.at: how for pair, how in found}

    def needed(self) -> list[ColumnPair]:
        """The columns whose values are read: all but the ignored ones that no term uses."""
        used = [self.window(side) for side in SIDES]
        used += [self.find(name, "A term") for name in (self.agreement.partition_by, self.agreement.updated_at) if name]
        return [pair for pair in self.pairs if pair.role != "ignore" or pair in used or self.reads_ignored]


def not_a_column(name: str, agreement: Agreement, side: SideName, term: str, names: Sequence[str]) -> AgreementError:
    label = agreement.label(side)
    if any(terms.sensitive for terms in agreement.columns.values()):
        # In a file that has lost its header, the names are the values of a row.
        names = [each for each in names if get_close_matches(fold_name(name), [fold_name(each)])]
    advice = did_you_mean(name, names) or "Check the name, and that the file has its header."
    return UnknownColumn(f"{term} names `{name}`, which is not a column of {label}. {advice}")


def pair_columns(
    agreement: Agreement,
    names: Both[Sequence[str]],
    key: Sequence[str],
    recorded: Layout | None = None,
    context: Collection[str] = (),
) -> Pairing:
    """Pair the columns, and check that the terms name columns that exist.

    `recorded` is the version's layout, and `context` names columns that are not compared unless the terms list them.
    """
    listed = {fold_name(name): terms for name, terms in agreement.columns.items()}
    if recorded and recorded.columns and any(terms.sensitive for terms in listed.values()):
        _check_headers(agreement, names, recorded)
    matches = _match(agreement, names)
    keys = list(map(fold_name, key))
    # The key's columns take each other's places, so that they stand in the agreed order wherever they are shown.
    places = [at for at, (name, _) in enumerate(matches) if fold_name(name) in keys]
    ordered = sorted((matches[at] for at in places), key=lambda match: keys.index(fold_name(match[0])))
    for at, match in zip(places, ordered, strict=True):
        matches[at] = match
    grouping = set(map(fold_name, agreement.total_by))
    unstated = ColumnTerms()
    pairs = []
    for at, (name, own) in enumerate(matches):
        folded = fold_name(name)
        terms = listed.get(folded, unstated)
        role: ColumnRole = terms.role
        if folded in keys:
            role = "key"
        elif role == "compare" and folded not in listed and folded not in grouping:
            evidence_only = agreement.compare == "listed" or folded == fold_name(agreement.updated_at or "")
            is_spare = folded in context or (None in (own.source, own.target) and _is_taken(agreement, own))
            role = "context" if evidence_only or is_spare else "compare"
        if role == "compare" and None in (own.source, own.target):
            role = "unpaired"
        pairs.append(ColumnPair(at, name, role, own, terms))

    pairs = _spread_sensitivity(agreement, _with_roles_for_matching(agreement, pairs))
    by_name = {fold_name(pair.name): pair for pair in pairs}
    for name in key:
        found = by_name.get(fold_name(name))
        for side in SIDES:
            if found is None or not found.on(side):
                wanted = (agreement.terms(name).target or name) if side == "target" else name
                raise not_a_column(wanted, agreement, side, "The key", names[side])
    vanished = _vanished(agreement, pairs, recorded)
    _check_sensitive_found(agreement, pairs, recorded)
    pairing = Pairing(agreement, tuple(pairs), tuple(by_name[fold_name(name)].name for name in key), vanished)
    _check_terms(pairing)
    return pairing


def _match(agreement: Agreement, names: Both[Sequence[str]]) -> list[tuple[str, Both[str | None]]]:
    sources = {fold_name(name): name for name in names.source}
    free = {fold_name(name): name for name in names.target}
    targets: dict[str, str] = {}
    for name, terms in agreement.columns.items():
        if terms.source_sql:
            sources.setdefault(fold_name(name), name)
        if terms.target and fold_name(terms.target) in map(fold_name, targets.values()):
            raise AgreementError(f"Two columns are paired with `{terms.target}`. Give one of them another `target`.")
        if terms.target or terms.target_sql:
            found = free.pop(fold_name(terms.target or name), None)
            if found or terms.target_sql:
                targets[fold_name(name)] = found or terms.target or name
    redirected = {fold_name(name) for name, terms in agreement.columns.items() if terms.target}
    for folded in sources:
        if folded not in targets and folded not in redirected and folded in free:
            targets[folded] = free.pop(folded)
    if (window := agreement.window) and window.target_column:
        ours, theirs = fold_name(window.column), fold_name(window.target_column)
        if ours in sources and ours not in targets and theirs in free:
            targets[ours] = free.pop(theirs)

    matches: list[tuple[str, Both[str | None]]] = [
        (name, Both(name, targets.pop(folded, None))) for folded, name in sources.items()
    ]
    matches += [
        (name, Both(None, targets[fold_name(name)])) for name in agreement.columns if fold_name(name) in targets
    ]
    taken = {fold_name(name) for name, _ in matches}
    label = agreement.label("target")
    return matches + [(f"{name} ({label})" if at in taken else name, Both(None, name)) for at, name in free.items()]


def _with_roles_for_matching(agreement: Agreement, pairs: list[ColumnPair]) -> list[ColumnPair]:
    """Each side has ids of its own, so they are not compared. Nor is a column of one side that a pass uses."""
    pairing, listed = Pairing(agreement, tuple(pairs), (), ()), set(map(fold_name, agreement.columns))
    ids, used = [pair for side in SIDES if (pair := pairing.id_of(side))], pairing.of_passes()
    for pair in (pair for pair in (*ids, *used) if pair.role == "ignore"):
        raise AgreementError(f"`match` uses `{pair.name}`, which is ignored. Give it the role `context`.")
    asked_for = listed | set(map(fold_name, agreement.total_by))
    shown = [pair for pair in (*ids, *used) if pair.role == "unpaired" and not pair.terms.target]
    shown += [pair for pair in ids if pair.role == "compare" and fold_name(pair.name) not in asked_for]
    return [replace(pair, role="context") if pair in shown else pair for pair in pairs]


def _is_taken(agreement: Agreement, names: Both[str | None]) -> bool:
    return any(fold_name(names[side] or "") in map(fold_name, agreement.side(side).taken) for side in SIDES)


def _spread_sensitivity(agreement: Agreement, pairs: list[ColumnPair]) -> list[ColumnPair]:
    """Also mark as sensitive each column that might reveal a sensitive column's values."""

    def uses(user: ColumnPair, used: ColumnPair) -> bool:
        return user.uses(used) or is_found_by(user, used)

    def is_found_by(taken: ColumnPair, key: ColumnPair) -> bool:
        """A lookup needs no approval, and one that gives each key back would show it."""
        return any(
            fold_name(taken.names[side] or "") in map(fold_name, step.take)
            and fold_name(key.names[side] or "") in map(fold_name, (*step.by, *step.as_of))
            for side in SIDES
            for step in agreement.side(side).look_up
        )

    def is_in(value: ColumnPair, text: ColumnPair) -> bool:
        def is_called(pair: ColumnPair, side: SideName, name: str) -> bool:
            return fold_name(name) in (fold_name(pair.name), fold_name(pair.names[side] or ""))

        return any(
            is_called(value, side, each.mentions[side]) and is_called(text, other(side), each.mentions["in"])
            for each in agreement.passes
            if (side := each.mentioned_side)
        )

    def reveals(pair: ColumnPair, secret: ColumnPair) -> bool:
        repeat = re.fullmatch(rf"(?i){re.escape(secret.name)}_[0-9]+", pair.name)
        alone = [[side for side in SIDES if each.on(side)] for each in (pair, secret)]
        renamed = sorted(alone) == [["source"], ["target"]]
        return bool(repeat) or renamed or any(uses(*each) or is_in(*each) for each in ((pair, secret), (secret, pair)))

    secrets = [pair for pair in pairs if pair.terms.sensitive]
    for secret in secrets:  # the list grows, since a masked column can be given away in its turn
        secrets += [pair for pair in pairs if pair not in secrets and reveals(pair, secret)]
    hidden = {"sensitive": True, "total": False}
    return [replace(pair, terms=pair.terms.model_copy(update=hidden)) if pair in secrets else pair for pair in pairs]


def still_compared(agreement: Agreement, recorded: Layout) -> list[ColumnLayout]:
    """The columns that an earlier layout compared, and that these terms have neither renamed nor stopped comparing."""
    listed = set(map(fold_name, (*agreement.columns, *agreement.total_by)))
    taken = {fold_name(terms.target): fold_name(name) for name, terms in agreement.columns.items() if terms.target}

    def is_compared(column: ColumnLayout) -> bool:
        name = fold_name(column.name)
        by_default = agreement.compare != "listed" and name != fold_name(agreement.updated_at or "")
        renamed = taken.get(fold_name(column.names.target or ""), name) != name
        return agreement.terms(name).role == "compare" and (name in listed or by_default) and not renamed

    # A column that has left the key is still expected, unless a new column has taken its place there.
    new_key = set(map(fold_name, agreement.key or ())) - {fold_name(column.name) for column in recorded.columns}
    earlier = (each for each in recorded.columns if each.role == "compare" or (each.role == "key" and not new_key))
    return [replace(column, role="compare") for column in earlier if is_compared(column)]


def _vanished(agreement: Agreement, pairs: Sequence[ColumnPair], recorded: Layout | None) -> tuple[str, ...]:
    """The agreed columns that neither side has. Raises if a name in the terms looks like a typing error."""
    present = {fold_name(pair.name) for pair in pairs}
    known = {fold_name(column.name) for column in recorded.columns} if recorded else set()
    agreed = still_compared(agreement, recorded) if recorded else ()
    targets = {fold_name(pair.names.target) for pair in pairs if pair.names.target}
    gone = [
        column.name
        for column in agreed
        if fold_name(column.name) not in present and fold_name(column.names.target or "") not in targets
    ]
    stated = set(map(fold_name, agreement.columns))
    unlisted = [name for name in present if name not in stated]
    for name, terms in agreement.columns.items():
        if fold_name(name) in present:
            continue
        # Terms that reach no column through a typing error would leave it unmasked, or compared the wrong way.
        renamed = next((pair for pair in pairs if fold_name(pair.names.target or "") == fold_name(name)), None)
        if renamed:
            raise AgreementError(f"`columns` goes by the source's names. Write `{name}` as `{renamed.name}`.")
        if terms.role == "ignore" or fold_name(name) in known:
            continue
        if get_close_matches(fold_name(name), unlisted, cutoff=0.75):
            raise not_a_column(name, agreement, "source", "`columns`", [pair.name for pair in pairs])
        if terms.role == "compare":
            gone.append(name)
    return tuple(gone)


def _check_sensitive_found(agreement: Agreement, pairs: Sequence[ColumnPair], recorded: Layout | None) -> None:
    """Raise if a sensitive column is missing, since one renamed on both sides would be shown under its new name."""
    present = {fold_name(pair.name) for pair in pairs}
    known = [
        *agreement.columns,
        *(agreement.key or ()),
        *(each.name for each in (recorded.columns if recorded else ())),
    ]
    if present <= set(map(fold_name, known)):
        return
    for name, terms in agreement.columns.items():
        if terms.sensitive and fold_name(name) not in present and (recorded or terms.role != "ignore"):
            raise UnknownColumn(
                f"`{name}` is sensitive, but neither side has it, so another column may now hold its values. "
                "Mark that one as sensitive in its place, or take it out of the terms."
            )


def _check_headers(agreement: Agreement, names: Both[Sequence[str]], recorded: Layout) -> None:
    """Raise if a side has none of the agreed columns.

    In a file that has lost its header, the columns' names are the values of a row, which may be sensitive.
    """
    known = [*agreement.columns, *(terms.target or "" for terms in agreement.columns.values()), *(agreement.key or ())]
    known += [column.names[side] or "" for column in recorded.columns for side in SIDES]
    for side in SIDES:
        if set(map(fold_name, known)).isdisjoint(map(fold_name, names[side])):
            raise UnknownColumn(
                f"{agreement.label(side)} has none of the agreed columns, and some of those are sensitive. Check that "
                "it is the right table and has its header, or name its new columns in the agreement's YAML."
            )


def _check_terms(pairing: Pairing) -> None:
    agreement = pairing.agreement
    shown = [pair for side in SIDES if (pair := pairing.window(side))]
    if agreement.partition_by:
        shown.append(pairing.find(agreement.partition_by, "`partition_by`", *SIDES))
    if agreement.updated_at:
        shown.append(pairing.find(agreement.updated_at, "`updated_at`"))
    for name in agreement.total_by:
        shown.append(pairing.find(name, "`total_by`", *SIDES))
        if shown[-1].role not in ("key", "compare"):
            raise AgreementError(f"`total_by` splits the totals by `{name}`, so it must be compared. Remove its role.")
    for pair in shown:
        if pair.terms.sensitive:
            raise AgreementError(
                f"`{pair.name}` is sensitive, but its values would show in the window or the totals. Use another."
            )
    for side in SIDES:
        pairing.roll_up(side)
