"""A slow, obvious matcher that shares no code with the engine. Rows are dicts, and passes are as in an agreement."""

import re
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from itertools import combinations

PAIRED = ("amount", "day", "party")


def match_plainly(source, target, passes):
    """Each match as its pass, its state and the ids of each side."""
    left, found = {"source": list(source), "target": list(target)}, set()
    for rule in passes:
        units = {side: _units(rows, rule.get("group", {}).get(side)) for side, rows in left.items()}
        state = "suggested" if rule.get("suggest", "parts" in rule) else "matched"
        for ours, theirs in (_parts if "parts" in rule else _pairs)(units["source"], units["target"], rule):
            ids = [frozenset(each for unit in own for each in unit["ids"]) for own in (ours, theirs)]
            found.add((rule["name"], state, *ids))
            left = {side: [row for row in rows if row["id"] not in ids[0] | ids[1]] for side, rows in left.items()}
    return found


def _units(rows, by):
    if not by:
        return [row | {"ids": (row["id"],)} for row in rows]
    groups = defaultdict(list)
    for row in rows:
        if all(row[name] is not None for name in (*by, "amount")):
            groups[tuple(row[name] for name in by)].append(row)
    return [_added(each) for each in groups.values()]


def _added(rows):
    """Amounts add up, a group is dated by its last row, and any other value must be that of every row."""
    unit = {name: rows[0][name] if len({row[name] for row in rows}) == 1 else None for name in rows[0]}
    amounts, days = ([row[name] for row in rows if row[name] is not None] for name in ("amount", "day"))
    added = {"amount": sum(amounts) if amounts else None, "day": max(days, default=None)}
    return unit | added | {"ids": tuple(row["id"] for row in rows)}


def _fits(ours, theirs, rule, but=()):
    if any(ours[name] is None or ours[name] != theirs[name] for name in rule.get("same", ()) if name not in but):
        return False
    for name, bounds in rule.get("near", {}).items():
        low, high = (timedelta(days=int(each[:-1])) if name == "day" else Decimal(each) for each in bounds)
        if ours[name] is None or theirs[name] is None or not low <= theirs[name] - ours[name] <= high:
            return False
    return "mentions" not in rule or _mentions(ours[rule["mentions"]["source"]], theirs[rule["mentions"]["in"]])


def _mentions(value, text):
    wanted, words = "".join(_words(value)), _words(text)
    spans = ("".join(words[first:last]) for first, last in combinations(range(len(words) + 1), 2))
    return bool(wanted) and wanted in spans


def _words(text):
    return re.findall("[a-z]+|[0-9]+", (text or "").lower())


def _pairs(source, target, rule):
    partners = {unit["ids"]: [each for each in target if _fits(unit, each, rule)] for unit in source}
    for unit in source:
        theirs = partners[unit["ids"]]
        ours = [each for each in source if any(own in theirs for own in partners[each["ids"]])]
        alone = all(partners[each["ids"]] == theirs for each in ours)
        alike = all(len({tuple(each[name] for name in PAIRED) for each in own}) == 1 for own in (ours, theirs))
        if theirs and alone and alike and len(ours) == len(theirs):
            yield ours, theirs


def _parts(source, target, rule):
    sums = []
    for whole in (each for each in target if each["amount"] is not None):
        near = [each for each in source if each["amount"] is not None and _fits(each, whole, rule, but=["amount"])]
        sets = (own for size in range(1, rule["parts"]["source"] + 1) for own in combinations(near, size))
        sums += [(own, [whole]) for own in sets if sum(each["amount"] for each in own) == whole["amount"]]
    used = [each["ids"] for ours, theirs in sums for each in (*ours, *theirs)]
    return [(ours, theirs) for ours, theirs in sums if all(used.count(each["ids"]) == 1 for each in (*ours, *theirs))]
