"""A slow, obvious comparer over Python values. It shares no code with the product, which is checked against it."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from uuid import UUID
from zoneinfo import ZoneInfo

SIDES = ("source", "target")


@dataclass
class Case:
    """Rows are dicts. `terms` is the agreement less its sides, and `keeps` is each side's population in Python.

    `computes` holds each side's expressions in Python, by side and column. `as_of` is what `settle` counts from.
    """

    source: list
    target: list
    terms: dict
    sides: dict = field(default_factory=lambda: {"source": {}, "target": {}})
    keeps: dict = field(default_factory=dict)
    blank_is_null: bool = False
    computes: dict = field(default_factory=dict)
    as_of: datetime | None = None


@dataclass(frozen=True)
class Stray:
    text: str


def value_of(cell, case, side, name):
    rules = case.terms.get("columns", {}).get(name, {})
    if isinstance(cell, bool):
        return Decimal(int(cell))
    if isinstance(cell, float):
        return Decimal(repr(cell)) if math.isfinite(cell) else Stray(repr(cell))
    if isinstance(cell, int):
        return Decimal(cell)
    if isinstance(cell, UUID):
        return str(cell)
    if isinstance(cell, dict | list):
        return json.dumps(cell, sort_keys=True)
    if isinstance(cell, date):
        zone = case.terms.get("timezone", "UTC")
        if not isinstance(cell, datetime):
            cell = datetime.combine(cell, time())
        if cell.tzinfo is None:
            own = ZoneInfo(case.sides[side].get("timezone", zone))
            cell = max(cell.replace(tzinfo=own, fold=fold).astimezone(UTC) for fold in (0, 1))
        cut = {"second": {"microsecond": 0}, "minute": {"second": 0, "microsecond": 0}}
        return cell.astimezone(UTC).replace(**cut.get(rules.get("truncate"), {}))
    if isinstance(cell, str):
        tidy = (lambda text: text.strip()) if rules.get("trim") else (lambda text: text)
        fold = (lambda text: tidy(text).lower()) if rules.get("ignore_case") else tidy
        translated = {fold(old): new for old, new in rules.get("map", {}).items()} if side == "source" else {}
        cell = fold(translated.get(fold(cell), cell))
        return None if case.blank_is_null and not cell else cell
    return cell


def rows_in_scope(case, side, names):
    rows = [row for row in getattr(case, side) if case.keeps.get(side, lambda row: True)(row)]
    rows = [row | {name: compute(row) for name, compute in case.computes.get(side, {}).items()} for row in rows]
    rows = [{name: value_of(row[name], case, side, name) for name in names} for row in rows]
    if window := case.terms.get("window"):
        zone = ZoneInfo(case.terms.get("timezone", "UTC"))
        start, end = (datetime.fromisoformat(window[bound]).replace(tzinfo=zone) for bound in ("start", "end"))
        rows = [row for row in rows if row[window["column"]] and start <= row[window["column"]] < end]
    summed = case.sides[side].get("roll_up")
    if summed is not None:
        groups = defaultdict(list)
        for row in rows:
            groups[tuple(rounded(row[name], case, name) for name in names if name not in summed)].append(row)
        rows = []
        for lines in groups.values():
            filled = {name: [line[name] for line in lines if line[name] is not None] for name in summed}
            rows.append(lines[0] | {name: sum(values) if values else None for name, values in filled.items()})
    return [{name: rounded(row[name], case, name) for name in names} for row in rows]


def rounded(value, case, name):
    places = case.terms.get("columns", {}).get(name, {}).get("round")
    if places is None or not isinstance(value, Decimal):
        return value
    return value.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)


def is_young(row, case):
    """Of a source row. `settle` is in whole hours here."""
    stamp = row[case.terms["updated_at"]] if "settle" in case.terms else None
    if stamp is None:
        return False
    hours = timedelta(hours=int(case.terms["settle"].removesuffix("h")))
    return case.as_of - hours < stamp <= max(case.as_of, datetime.now(UTC)) + timedelta(hours=1)


def state_of(source, target, case, name):
    nulls = case.terms.get("nulls", {})
    tolerance = case.terms.get("columns", {}).get(name, {}).get("tolerance", {})
    if source is None and target is None:
        return "changed" if nulls.get("both") == "different" else "equal"
    if source is None or target is None:
        return "absorbed" if nulls.get("one") == "equal" else "changed"
    if source == target:
        return "equal"
    if isinstance(source, Decimal) and isinstance(target, Decimal):
        bounds = Decimal(tolerance.get("absolute", 0)), Decimal(tolerance.get("relative", 0)) * abs(source)
        return "absorbed" if abs(target - source) <= max(bounds) else "changed"
    if isinstance(source, datetime) and abs(target - source).total_seconds() <= int(tolerance.get("seconds", 0)):
        return "absorbed"
    return "changed"


def is_empty(key, case):
    in_every_part = case.terms.get("nulls", {}).get("in_key") == "value"
    return (all if in_every_part else any)(part is None for part in key)


def compare_plainly(case, names):
    """The counts, each difference as (kind, key, changed columns), and each side's sum of every column of numbers."""
    with localcontext(prec=1000):
        key = case.terms["key"]
        rows = {side: rows_in_scope(case, side, names) for side in SIDES}
        keyed = {side: defaultdict(list) for side in SIDES}
        for side in SIDES:
            for row in rows[side]:
                keyed[side][tuple(row[name] for name in key or names)].append(row)
        counts = Counter({f"{side}_rows": len(rows[side]) for side in SIDES})
        differences = Counter()
        for values in {*keyed["source"], *keyed["target"]}:
            source, target = keyed["source"][values], keyed["target"][values]
            shown = tuple(None if each is None else spelled(each, case) for each in values) if key else ()
            if not key:
                counts.update(matched=min(len(source), len(target)), equal=min(len(source), len(target)))
                kind = "only_in_source" if len(source) > len(target) else "only_in_target"
                counts[kind] += abs(len(source) - len(target))
                differences[kind, (), ()] += abs(len(source) - len(target))
            elif is_empty(values, case) or len(source) > 1 or len(target) > 1:
                counts.update(ambiguous_keys=1, source_set_aside=len(source), target_set_aside=len(target))
                differences["null_key" if is_empty(values, case) else "duplicate_key", shown, ()] += 1
            elif not (source and target):
                kind = "only_in_source" if source else "only_in_target"
                counts[kind] += 1
                counts[f"pending {kind}"] += bool(source) and is_young(source[0], case)
                differences[kind, shown, ()] += 1
            else:
                compared = [name for name in names if name not in (*key, case.terms.get("updated_at"))]
                states = {name: state_of(source[0][name], target[0][name], case, name) for name in compared}
                changed = tuple(sorted(name for name, state in states.items() if state == "changed"))
                counts.update({"matched": 1, "changed" if changed else "equal": 1})
                counts["within_tolerance"] += not changed and "absorbed" in states.values()
                counts["pending changed"] += bool(changed) and is_young(source[0], case)
                differences["changed", shown, changed] += bool(changed)
        sums = {
            name: tuple(sum(row[name] for row in rows[side] if isinstance(row[name], Decimal)) for side in SIDES)
            for name in names
        }
        return +counts, +differences, sums


def spelled(value, case):
    if isinstance(value, datetime):
        return value.astimezone(ZoneInfo(case.terms.get("timezone", "UTC"))).date().isoformat()
    return f"{value.normalize():f}" if isinstance(value, Decimal) else value


def allowed_verdicts(case, names, counts):
    """What the counts leave open. A file that cannot be read with certainty may always make a pass incomplete."""
    failing = case.terms.get("fail_on", ("only_in_source", "only_in_target", "changed"))
    if counts["ambiguous_keys"] or any(counts[kind] > counts[f"pending {kind}"] for kind in failing):
        return {"different"}
    if counts["pending only_in_source"] + counts["pending changed"]:
        dated = [row for row in rows_in_scope(case, "source", names) if row[case.terms["updated_at"]]]
        young = sum(is_young(row, case) for row in dated)
        old = sum(not is_young(row, case) and row[case.terms["updated_at"]] < case.as_of for row in dated)
        if not old or young > max(old, 4):
            return {"incomplete"}
    return {"reconciled", "incomplete"} if counts["matched"] else {"incomplete"}


def assert_agrees(result, case, names):
    counts, differences, sums = compare_plainly(case, names)
    assert result.verdict in allowed_verdicts(case, names, counts)
    counts["pending"] = counts.pop("pending only_in_source", 0) + counts.pop("pending changed", 0)
    counts["matched_source_rows"] = counts["matched_target_rows"] = counts["matched"]  # a key matches one row to one
    found = {name: count for name, count in vars(result.counts).items() if name != "null_keys"}
    assert +Counter(found) == +counts
    listed = ((each.kind.value, tuple(each.key.values()), tuple(sorted(each.columns))) for each in result.rows.stream())
    assert Counter(listed) == differences
    with localcontext(prec=1000):
        for name, totals in result.totals.items():
            assert (totals.in_scope.source, totals.in_scope.target) == sums[name]
            assert totals.in_scope.source + sum(result.bridge[name].values()) == totals.in_scope.target
