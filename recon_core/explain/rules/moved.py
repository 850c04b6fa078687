"""The other side has the same rows under other keys: renamed, damaged, or dated differently."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from recon_core.agreement import SideName
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import AMBIGUOUS_KEYS, CHANGED_ROWS, UNMATCHED_ROWS
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.categories import holds_categories
from recon_core.explain.patterns.cells import open_cells
from recon_core.explain.patterns.chance import FEWEST
from recon_core.explain.patterns.damage import SPREADSHEET_DATE
from recon_core.explain.patterns.fitting import as_float
from recon_core.explain.patterns.moves import Change, Move, Shift, moved_cells, moved_rows
from recon_core.explain.remedies import for_column
from recon_core.explain.rules.other_currency import are_two_currencies
from recon_core.explain.wording import for_instance, named, shown, some
from recon_core.result import Basis, Cause, Remedy
from recon_core.text import counted, exact_duration, listed

_MOST_RENAMED = 50  # values that a remedy translates


def moved_keys(context: RuleContext, side: SideName) -> Iterator[Claim]:
    yield from (_claim(context, move, UNMATCHED_ROWS) for move in moved_rows(context))


def moved_onto_one_key(context: RuleContext) -> Iterator[Claim]:
    yield from (_claim(context, move, AMBIGUOUS_KEYS) for move in moved_rows(context))


def moved_in_time(context: RuleContext, field: Field) -> Iterator[Claim]:
    """The changed cells of rows that moved as a whole."""
    if context.counts.only_in_source or context.counts.only_in_target:
        yield from (_claim(context, move, CHANGED_ROWS) for move in moved_rows(context) if move.in_time)


def values_of_other_rows(context: RuleContext, field: Field) -> Iterator[Claim]:
    cells = open_cells(context, field)
    old, new = ({pair[at] for pair in cells.pairs} - {None} for at in (0, 1))
    if field.terms.sensitive or len(new) < FEWEST - 1 or (cells.complete and len(old & new) < FEWEST - 1):
        return
    source, target = context.label("source"), context.label("target")
    for move in moved_cells(context, field):
        if move.shift:
            yield _claim(context, move, CHANGED_ROWS)
            continue
        yield Claim(
            "values_of_other_rows",
            Cause.TRANSFORMATION,
            Basis.INFERRED,
            move.takes(CHANGED_ROWS),
            "Values sit on other rows",
            f"{target} has the same values as {source}, but on other rows.",
            "Look for a column that was sorted or pasted on its own, or joined by position.",
            group="any",
            story="values of other rows",
        )


def _claim(context: RuleContext, move: Move, table: str) -> Claim:
    part, source, target = move.parts[0], context.label("source"), context.label("target")
    claim = partial(Claim, basis=Basis.INFERRED, where=move.takes(table), marks=tuple(each.name for each in move.parts))
    example = "" if move.parts[1:] else for_instance(part, *next(iter(move.changes)))
    if move.shift and not move.collides:
        by = "a fixed time" if part.terms.sensitive else _length(move.shift)
        return claim(
            "shifted_periods",
            Cause.TIMING,
            title="The same values are dated differently",
            because=f"{target} dates the same values {by} {'later' if move.shift.size > 0 else 'earlier'} "
            f"than {source} does, by `{part.name}`{example}.",
            next_step="Agree which date a figure belongs to, and correct the side that uses another.",
            story=repr(("shifted", part.name, move.shift)),
        )
    story, same = f"move {move.number}", f"They are the same rows, but {named(move.parts)}"
    if move.in_time and not move.collides and all((old or "")[:7] == (new or "")[:7] for old, new in move.changes):
        return claim(
            "renamed_key",
            Cause.DEFINITION,
            title="The same periods have other dates",
            because=f"{same} gives another day of the same month{example}.",
            next_step="Agree which day stands for a period, and have both sides use it.",
            story=story,
        )
    damage = None if move.parts[1:] else _damage(move)
    if damage and set(move.changes) <= {("", None), (None, "")}:
        damage, example = "is blank in two ways: one side has an empty text, and the other no value (NULL)", ""
    if damage or move.in_time or move.collides:
        return claim(
            "damaged_key",
            Cause.TRANSFORMATION,
            title="The same rows have damaged keys",
            because=f"{same} {damage or f'differs between {source} and {target}'}{example}.",
            next_step="Find out which side's keys are right, and correct the step that changes them.",
            story=story,
        )
    repeats = not move.parts[1:] and move.pairs >= 2 * len(move.changes)
    if part.terms.sensitive or not (repeats or len(move.changes) <= FEWEST) or move.parts[1:]:
        because = f"{same} {'differ' if move.parts[1:] else 'differs'} between {source} and {target}{example}."
    else:
        # One name may stand in several parts of the key, as a team does at home and away.
        alike = [each for each in moved_rows(context) if not each.parts[1:] and each.changes.keys() & move.changes]
        alike = [each for each in alike if not each.parts[0].terms.sensitive] or [move]
        changes = dict.fromkeys(change for each in alike for change in each.changes)
        names = some([f"{shown(part, old)} is {shown(part, new)}" for old, new in changes])
        columns = listed((f"`{each.parts[0].name}`" for each in alike), "or")
        because = f"They are the same rows under another {columns}: {source}'s {names} in {target}."
        story = f"move {alike[0].number}"
    return claim(
        "renamed_key",
        Cause.DEFINITION,
        title="The same rows have other keys",
        because=because,
        next_step="Check that the old and the new keys mean the same, and agree on one set.",
        remedy=_translated(context, move) if repeats else None,
        story=story,
    )


def _length(shift: Shift) -> str:
    size = abs(shift.size)
    if shift.unit == "second":
        return exact_duration(timedelta(seconds=size))
    return counted(size, "month" if shift.unit == "month" else "year")


def _damage(move: Move) -> str | None:
    """The kind of damage that most of the changes show, in either direction."""
    kinds = [_kind(change) or _kind(change[::-1]) for change in move.changes]
    commonest = max(kinds, key=kinds.count)
    return commonest if kinds.count(commonest) * 2 > len(kinds) else None


def _kind(change: Change) -> str | None:
    sound, damaged = change
    if sound is None:
        return None
    if damaged is None:
        return "was lost"
    number = float(damaged) if re.fullmatch(r"\d(\.\d+)?[Ee]\+?\d\d?|\d+000", damaged) else None
    if number and (whole := as_float(sound)) and len(sound) > 10 and abs(number / whole - 1) < 1e-2:
        return "was rounded like a long number in a spreadsheet"
    if re.fullmatch(SPREADSHEET_DATE, damaged) and not re.fullmatch(SPREADSHEET_DATE, sound):
        return "was taken for a date by a spreadsheet"
    if re.fullmatch(rf"{re.escape(sound)}\.0+", damaged):
        return "was written as a decimal number"
    if len(damaged) > FEWEST and sound.startswith(damaged) and sound[len(damaged) - 1 : len(damaged) + 1].isalnum():
        return "was cut short"
    skeletons = {re.sub(r"[^ -~]|[?_]", "", each) for each in (sound, damaged)}
    return "has garbled letters" if len(skeletons) == 1 and len(skeletons.pop()) * 2 > len(sound) else None


def _translated(context: RuleContext, move: Move) -> Remedy | None:
    """A map from the source's names to the target's, where each name has one counterpart and they are few."""
    part, names = move.parts[0], dict(iter(move.changes))
    one_to_one = len(names) == len(set(names.values())) == len(move.changes) <= _MOST_RENAMED
    plain = not (part.terms.sensitive or part.terms.map or part.terms.trim or part.terms.ignore_case)
    if not (one_to_one and plain and part.form.kind == "text" and min(move.changes.values()) > 1):
        return None
    if any(are_two_currencies(part, old or "", new or "") for old, new in move.changes):
        return None
    if not holds_categories(context, "source", part, more=len(names)):
        return None
    matched = context.tallies.matched("source", (part,))
    # A name that some rows still have on both sides is in use, and translating it would part those rows.
    if matched is None or any(matched[name,] for change in move.changes for name in change):
        return None
    label = f"Translate {counted(len(names), 'value')} of `{part.name}` in {context.label('source')}"
    return Remedy(label, for_column(context.plan, part, {"map": names}))
