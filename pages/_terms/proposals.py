"""What Recon fills in so that two files are enough for a trial. It never overrides the steward."""

import re
from collections.abc import Collection
from itertools import count
from typing import Any

from pages._terms.draft import Draft, Proposal
from recon_core.agreement import SIDES, fold_name
from recon_core.report.wording import listed
from recon_core.result import Both, KeyReport, Survey


def names(draft: Draft, places: Both[str], taken: Collection[str]) -> None:
    if not draft.reconsider("names", places):
        return
    labels = _labels(places)
    first = f"{labels.source} against {labels.target}"
    used = set(map(fold_name, taken))
    name = next(n for n in (f"{first} ({at})" if at > 1 else first for at in count(1)) if fold_name(n) not in used)
    changes: dict[str, Any] = {"name": name}
    for side in SIDES:
        changes[side] = {"label": labels[side]} | ({} if draft.get((side, "connection")) else {"file": places[side]})
    draft.propose("names", places, changes)


def _labels(places: Both[str]) -> Both[str]:
    """The files' names without their dates, which next month's will not share, as long as they still differ."""
    for noise in (r"[\W_]+|(?<![^\W\d_])\d+|\d{4,}", r"[\s_]+"):
        stems = (re.sub(r"(\.[A-Za-z]\w{1,6}){1,2}$", "", places[side]) for side in SIDES)
        source, target = (" ".join(re.sub(noise, " ", stem).split())[:60] for stem in stems)
        if source and target and fold_name(source) != fold_name(target):
            return Both(source[0].upper() + source[1:], target[0].upper() + target[1:])
    return Both("Source", "Target")


def shape(survey: Survey) -> object:
    """What pairs and keys are proposed by: the columns that the sides have."""
    return [list(survey.sides[side].columns) for side in SIDES]


def withdraw_unfitting(draft: Draft, survey: Survey) -> None:
    for topic in ("key", "pairs"):
        draft.reconsider(topic, shape(survey))


def pairs(draft: Draft, survey: Survey) -> None:
    if draft.reconsider("pairs", shape(survey)):
        # Terms that already have a key were gone through before, and a pair that they lack was not wanted.
        found = survey.proposed if draft.get(("key",)) is None else ()
        columns = {pair.source: {"target": pair.target} for pair in found}
        draft.propose("pairs", shape(survey), {"columns": columns})


def key(draft: Draft, survey: Survey, report: KeyReport) -> None:
    if not draft.reconsider("key", shape(survey)):
        return
    changes: dict[str, Any] = {}
    if draft.get(("key",)) is None:
        keyed = next((offer.changes for offer in report.offers if offer.changes.get("key")), {})
        changes = {"key": report.proposed or keyed.get("key")}
        if not report.proposed and _evident(keyed):
            changes = keyed
    draft.propose("key", shape(survey), changes)


def _evident(roll_up: dict[str, Any]) -> bool:
    """Lines have amounts that add up, and columns of their own. Other repeats may be faults, which it would hide."""
    return bool(roll_up.get("columns")) and any(roll_up.get(side, {}).get("roll_up") for side in SIDES)


def grain(draft: Draft) -> None:
    columns = list(draft.get(("key",)) or ())
    words = f"One row per {listed(columns)}" if columns else None
    if draft.reconsider("grain", columns):
        draft.propose("grain", columns, {"grain": words})
        if words and draft.get(("grain",)) == words:  # as proposed before a reload
            draft.proposals["grain"] = Proposal(columns, {("grain",): words})
