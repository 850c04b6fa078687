"""What Recon fills in so that two sides are enough for a trial. It never overrides the steward."""

import re
from collections.abc import Collection
from itertools import count
from typing import Any

from recon_core.agreement import SIDES, SideName, fold_name
from recon_core.result import Both, KeyReport, Survey
from recon_core.text import listed
from recon_core.workflow.agreements.setup.form import DraftForm, Proposal


def names(draft: DraftForm, places: Both[str], taken: Collection[str]) -> None:
    connections = Both[str | None](*(draft.get((side, "connection")) for side in SIDES))
    if not draft.reconsider("names", (places, connections)):
        return
    labels = _labels(Both(*(_telling(places, connections, side) for side in SIDES)))
    first = f"{labels.source} against {labels.target}"
    if all(connections[side] for side in SIDES) and connections.source != connections.target:
        first = f"{_table_name(places.source).capitalize()}: {first}"
    used = set(map(fold_name, taken))
    name = next(n for n in (f"{first} ({at})" if at > 1 else first for at in count(1)) if fold_name(n) not in used)
    changes: dict[str, Any] = {"name": name}
    for side in SIDES:
        changes[side] = {"label": labels[side]} | ({} if connections[side] else {"file": places[side]})
    draft.propose("names", (places, connections), changes)


def _telling(places: Both[str], connections: Both[str | None], side: SideName) -> str:
    """What tells a side from the other: its file, its connection, or within one connection its table."""
    if connections[side] is None:
        return re.sub(r"(\.[A-Za-z]\w{1,6}){1,2}$", "", places[side])
    if connections.source != connections.target:
        return str(connections[side])
    alike = fold_name(_table_name(places.source)) == fold_name(_table_name(places.target))
    return places[side].replace(".", " ") if alike else _table_name(places[side])


def _table_name(place: str) -> str:
    return place.rpartition(".")[2].strip('"`').replace("_", " ")


def _labels(stems: Both[str]) -> Both[str]:
    """The names without their dates, which next month's will not share, as long as they still differ."""
    for noise in (r"[\W_]+|(?<![^\W\d_])\d+|\d{4,}", r"[\s_]+"):
        source, target = (" ".join(re.sub(noise, " ", stems[side]).split())[:60] for side in SIDES)
        if source and target and fold_name(source) != fold_name(target):
            return Both(source[0].upper() + source[1:], target[0].upper() + target[1:])
    return Both("Source", "Target")


def shape(survey: Survey) -> object:
    """What pairs and keys are proposed by: the columns that the sides have."""
    return [list(survey.sides[side].columns) for side in SIDES]


def withdraw_unfitting(draft: DraftForm, survey: Survey) -> None:
    for topic in ("key", "window", "pairs"):
        draft.reconsider(topic, shape(survey))


def pairs(draft: DraftForm, survey: Survey) -> None:
    if draft.reconsider("pairs", shape(survey)):
        # Terms that already have a key were gone through before, and a pair that they lack was not wanted.
        found = survey.proposed if draft.get(("key",)) is None else ()
        columns = {pair.source: {"target": pair.target} for pair in found}
        draft.propose("pairs", shape(survey), {"columns": columns})


def key(draft: DraftForm, survey: Survey, report: KeyReport | None) -> None:
    """With no report, a declared primary key is all there is to go by."""
    declared = survey.layout.named("key")
    if not (report or declared) or not draft.reconsider("key", shape(survey)):
        return
    changes: dict[str, Any] = {}
    if draft.get(("key",)) is None and report is None:
        changes = {"key": declared}
    elif draft.get(("key",)) is None and report:
        keyed = next((offer.changes for offer in report.offers if offer.changes.get("key")), {})
        changes = {"key": report.proposed or keyed.get("key") or _unique_on_one_side(report)}
        if not report.proposed and _evident(keyed):
            changes = keyed
    draft.propose("key", shape(survey), changes)


def _unique_on_one_side(report: KeyReport) -> tuple[str, ...] | None:
    """Where one side was loaded twice, a run with the other's key is what shows it."""
    sound = (each for each in report.candidates if each.shared and not each.doubt)
    return next((each.columns for each in sound if any(each.checks[side].unique for side in SIDES)), None)


def _evident(roll_up: dict[str, Any]) -> bool:
    """Lines have amounts that add up, and columns of their own. Other repeats may be faults, which it would hide."""
    return bool(roll_up.get("columns")) and any(roll_up.get(side, {}).get("roll_up") for side in SIDES)


def grain(draft: DraftForm) -> None:
    columns = list(draft.get(("key",)) or ())
    words = f"One row per {listed(columns)}" if columns else None
    if draft.reconsider("grain", columns):
        draft.propose("grain", columns, {"grain": words})
        if words and draft.get(("grain",)) == words:  # as proposed before a reload
            draft.proposals["grain"] = Proposal(columns, {("grain",): words})
