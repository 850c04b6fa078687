"""What can go wrong between two tables, each with parameters drawn at random, and the noise around it."""

from collections import defaultdict
from datetime import UTC, timedelta
from decimal import ROUND_DOWN, ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from random import Random
from zoneinfo import ZoneInfo

from tests.benchmarks.causes.scenario import SMALLEST, Scenario
from tests.benchmarks.causes.schemas import SCHEMAS, Dice, cents

_ZONES = ["Europe/Madrid", "America/Toronto", "Europe/Dublin", "Asia/Colombo", "Australia/Melbourne", "Asia/Seoul"]


def segment(case):
    side = "target" if case.table.source_only else case.random.choice(["target", "target", "source"])
    case.drop(case.segment(case.random.choice([1, 1, 2])), "segment", "scope", side)


def late(case):
    cut = case.moment(len(case.source) - max(SMALLEST, len(case.some(0.02, 0.2))) - 1)
    rows = [at for at in case.all if case.moment(at) > cut]
    if len(rows) >= SMALLEST:
        case.drop(rows, "late", "timing", case.random.choice(["target", "target", "source"]))


def lost_day(case):
    days = case.random.sample(case.days[1 : len(case.days) * 2 // 3], case.random.choice([1, 1, 2, 3]))
    case.drop([at for at in case.all if case.day(at) in days], "lost day", "missing")


def lost_batch(case):
    if name := case.table.batch:
        batch = case.source[int(len(case.source) * case.random.uniform(0.15, 0.6))][name]
        case.drop([at for at in case.all if case.source[at][name] == batch], "lost batch", "missing")


def population(case):
    case.terms["target"]["population"] = f"coalesce(\"{case.table.text}\", '') <> 'withdrawn'"
    for at in case.untouched(case.some(0.002, 0.03)):
        case.target[at][case.table.text] = "withdrawn"
        case.drop([at], "population", "scope", None)


def window(case):
    end, name = case.window(), case.table.dated
    # Into the period before, because rows beyond the end would hide that a side stops early.
    for at in case.untouched(case.some(0.002, 0.03)):
        case.target[at][name] -= timedelta(days=(end - case.days[0]).days + 1)
        case.drop([at], "window", "timing", None)


def respelled(case):
    name = case.table.key[0]
    spell = case.random.choice([str.swapcase, " {} ".format])
    for at in case.untouched(case.some(0.002, 0.05)) if isinstance(case.source[0][name], str) else ():
        case.target[at][name] = spell(case.target[at][name])
        case.drop([at], "respelled", "transformation", None)


def copied(case):
    case.copies |= dict.fromkeys(case.some(0.002, 0.04), ("copied", "transformation", lambda row: [row, row]))


def split(case):
    names = (case.table.amount, case.table.addend, case.table.fine)

    def halves(row):
        first = {name: cents(row[name] / 3) for name in names}
        return [row | first, row | {name: row[name] - first[name] for name in names}]

    for at in case.some(0.005, 0.05):
        if not case.cells[at] and case.source[at][case.table.amount]:
            case.copies[at] = "split", "definition", halves


def zone(case):
    local, name = ZoneInfo(case.random.choice(_ZONES)), case.table.stamp
    ends = case.random.choice([(UTC, local), (local, UTC)])

    def shifted(row):
        return row[name].replace(tzinfo=ends[0]).astimezone(ends[1]).replace(tzinfo=None)

    case.change(case.whole_or_segment(), name, shifted, "zone", "timing")


def _times(case, rows, by, plant):
    name = case.table.amount
    case.change(rows, name, lambda row: cents(row[name] * by), plant, "definition")


def factor(case):
    by = case.random.choice(["100", "0.01", "1000", "1.19", "1.075", "0.85", f"{case.random.uniform(0.2, 9):.4f}"])
    by = Decimal(by) if case.random.random() < 0.85 else 1 / Decimal("1.21")
    _times(case, case.whole_or_segment(), by, "factor")


def rates(case):
    name = case.table.rate_by
    for value in case.common(name)[1:]:
        rate = cents(case.random.lognormvariate(0, 0.8), case.random.choice([2, 4, 6]))
        _times(case, [at for at in case.all if case.source[at][name] == value], rate, "rates")


def sign(case):
    _times(case, case.whole_or_segment(), -1, "sign")


def offset(case):
    name, by = case.table.amount, cents(case.random.uniform(-20, 50), case.random.choice([0, 2]))
    case.change(case.whole_or_segment(), name, lambda row: row[name] + by, "offset", "definition")


def other_column(case):
    name, addend, way = case.table.amount, case.table.addend, case.random.choice([1, -1])
    case.change(case.whole_or_segment(), name, lambda row: row[name] + way * row[addend], "other column", "definition")


def rounding(case):
    name, places = case.table.fine, case.random.choice([0, 1, 2, 2, 3])
    mode, rows = case.random.choice([ROUND_HALF_UP, ROUND_HALF_EVEN, ROUND_DOWN]), case.whole_or_segment()
    case.change(rows, name, lambda row: cents(row[name], places, mode), "rounding", "definition")
    if case.random.random() < 0.3:
        for at in rows:
            case.source[at][name], case.target[at][name] = case.target[at][name], case.source[at][name]


def recoding(case):
    name = case.table.code
    values = case.common(name)
    values = case.random.sample(values, case.random.randint(1, len(values))) if values else []
    numbers = case.random.sample(range(11, 99), len(values))
    codes = {old: new if isinstance(old, int) else f"K{new}" for old, new in zip(values, numbers, strict=True)}
    rows = case.all if case.random.random() < 0.7 else case.segment(1, 0.9)
    case.change(rows, name, lambda row: codes.get(row[name], row[name]), "recoding", "definition")


def damage(case):
    table, random = case.table, case.random
    name = random.choice([table.text, table.code]) if isinstance(case.source[0][table.code], str) else table.text
    width = random.randint(4, 12)
    ways = [str.upper, "{}  ".format, lambda text: text[:width], lambda text: None, lambda text: "N/A"]
    spoil = random.choice([*ways, lambda text: text.encode().decode("latin-1")])
    rows = random.choice([case.all, case.some(0.01, 0.3), case.segment()])
    # The population reads the text, so the rows that it leaves out keep theirs.
    rows = [at for at in case.untouched(rows) if name not in case.cells[at]]
    case.change(rows, name, lambda row: spoil(row[name]), "damage", "transformation")


def stale(case):
    table, random = case.table, case.random
    rows = [at for at in case.some(0.005, 0.12) if at not in case.copies]
    case.change(rows, table.amount, lambda row: cents(float(row[table.amount]) * random.uniform(0.3, 2)), "", "")
    for at in rows:
        case.target[at]["updated_at"] -= timedelta(seconds=random.randrange(60, 90_000))
        case.cells[at] = dict.fromkeys(case.cells[at], ("stale", "timing"))


def early(case):
    """One side keeps a shorter history."""
    if "window" not in case.terms:
        first = case.days[case.random.randint(2, max(2, len(case.days) // 4))]
        case.drop([at for at in case.all if case.day(at) < first], "early", "scope")


def threshold(case):
    name = case.table.amount
    rows = sorted((at for at in case.all if case.source[at][name]), key=lambda at: -case.source[at][name])
    case.drop(rows[: max(SMALLEST, len(case.some(0.02, 0.2)))], "threshold", "scope")


def renumbered(case):
    name = case.table.key[0]
    for at in case.untouched(case.pattern(0.01, 0.05)):
        case.target[at][name] = case.target[at][name] + (500_000 if isinstance(case.target[at][name], int) else "-R")
        case.drop([at], "renumbered", "definition", None)


def folded(case):
    """A journal's last line is added to its first."""
    name = case.table.amount
    for at in case.pattern(0.01, 0.05) if case.table.key[1:] else ():
        first, last = at - at % 3, at - at % 3 + 2
        if last < len(case.source) and len(case.untouched([first, last])) == 2 and not case.cells[first]:
            case.drop([last], "folded", "definition")
            case.change(
                [first], name, lambda row, last=last: row[name] + case.source[last][name], "folded", "definition"
            )


def daily_rates(case):
    rates = defaultdict(lambda: cents(case.random.uniform(0.9, 1.4), 4))
    if len(case.source) >= 20 * len(case.days):
        for at in case.all:
            _times(case, [at], rates[case.day(at), case.source[at][case.table.kinds[-1]]], "daily rates")


def stretch(case):
    first = case.random.randrange(len(case.days) - 3)
    days = case.days[first : first + case.random.randint(3, max(3, len(case.days) // 2))]
    _times(
        case,
        [at for at in case.all if case.day(at) in days],
        Decimal(case.random.choice(["1.07", "0.5125"])),
        "stretch",
    )


def shifted(case):
    name, by = case.table.stamp, timedelta(days=case.random.choice([1, -1, 7]))
    case.change(case.whole_or_segment(), name, lambda row: row[name] + by, "shifted", "timing")


def edited(case):
    name, ending = case.table.text, case.random.choice([" Ltd", " (old)", "-X"])
    case.change(case.untouched(case.pattern(0.05, 0.9)), name, lambda row: row[name] + ending, "edited", "definition")


def revised(case):
    name, first = case.table.fine, case.days[-max(1, len(case.days) // 8)]
    rows = [at for at in case.all if case.day(at) >= first and not case.apart[at] and name not in case.cells[at]]
    if len(rows) >= SMALLEST:
        case.change(rows, name, lambda row: row[name] + cents(case.random.uniform(1, 50), 4), "revised", "timing")


def slip(case):
    name, random = case.table.amount, case.random
    by = cents(random.uniform(0.01, 20))
    ways = [lambda value: -value, lambda value: value * 100, lambda value: value - by]
    way = random.choice([*ways, lambda value: value * random.choice([2, 2, 3])])
    case.change(case.pattern(0.01, 0.1), name, lambda row: way(row[name]), "slip", "transformation")


def misbooked(case):
    """Amounts move from one row to another, or whole values do."""
    name, random = case.table.amount, case.random
    rows = [at for at in case.untouched(case.pattern(0.02, 0.06)) if case.target[at][name] is not None]
    whole = random.random() < 0.5
    for first, second in zip(rows[::2], rows[1::2], strict=False):
        by = case.target[second][name] - case.target[first][name] if whole else cents(random.uniform(1, 500))
        for at, gap in ((first, by), (second, -by)):
            case.change([at], name, lambda row, gap=gap: row[name] + gap, "misbooked", "transformation")


def swapped(case):
    first, second = case.table.amount, case.table.addend
    for at in case.pattern(0.01, 0.1):
        row = dict(case.target[at])
        for ours, theirs in ((first, second), (second, first)) if row[first] is not None else ():
            case.change([at], ours, lambda _, value=row[theirs]: value, "swapped", "transformation")


def lookalike(case):
    """Something that resembles a pattern, and is none."""
    name, random = case.table.amount, case.random
    rows = [at for at in case.untouched(case.pattern(0.02, 0.1)) if case.is_clean(at) and case.source[at][name]]
    kind = random.choice(["large ones lost", "recent ones changed", "nearly doubled", "nearly cancelling"])
    if kind == "large ones lost":
        case.drop(sorted(rows, key=lambda at: case.source[at][name])[len(rows) // 2 :], "lookalike", "missing")
        return
    rows = sorted(rows)[len(rows) // 3 :] if kind == "recent ones changed" else rows
    for place, at in enumerate(rows):
        gap = cents(random.uniform(1, 80))
        gap = {"nearly doubled": case.source[at][name] + gap, "nearly cancelling": gap * (-1) ** place}.get(kind, gap)
        case.change([at], name, lambda row, gap=gap: row[name] + gap, "lookalike", "transformation")


def noise(case, most):
    """Rows lost on either side and cells changed, all at random."""
    table, random = case.table, case.random
    for side in ("target", "source"):
        case.drop(case.untouched(case.some(0, most / (1 if side == "target" else 3))), "lost", "missing", side)
    codes = case.common(table.code) or [case.source[0][table.code]]
    errors = {
        table.amount: lambda value: value + cents(random.uniform(-1, 1) * random.choice([9, 90, float(value) * 3])),
        table.fine: lambda value: cents(float(value) * random.uniform(0.5, 1.5), random.choice([2, 4])),
        table.code: lambda value: random.choice(codes),
        table.text: lambda value: value[::-1],
        table.stamp: lambda value: value + timedelta(minutes=random.randrange(-9000, 9000)),
    }
    for name, error in errors.items():
        rows = [at for at in case.untouched(case.some(0, most)) if case.is_current(at)]
        case.change(rows, name, lambda row, name=name, error=error: error(row[name]), "noise", "transformation")


# In the order in which they are applied.
PLANTS = (
    population, window, respelled, renumbered, segment, threshold, early, late, lost_day, lost_batch, zone, shifted,
    factor, rates, daily_rates, stretch, sign, offset, other_column, rounding, recoding, edited, damage, folded,
    revised, slip, misbooked, swapped, stale, copied, split, lookalike,
)  # fmt: skip


def _blank(seed, sizes):
    random = Random(seed)
    return Scenario(SCHEMAS[seed % len(SCHEMAS)](Dice(random, random.choice(sizes))), random)


def with_causes(seed):
    case = _blank(seed, [300, 600, 1000, 2000, 4000])
    chosen = case.random.sample(PLANTS, case.random.randint(1, 5))
    for plant in sorted(chosen, key=PLANTS.index):
        plant(case)
    noise(case, case.random.choice([0.005, 0.02, 0.04]))
    return case


def only_noise(seed):
    case = _blank(seed, [40, 100, 300, 1000, 3000])
    if case.random.random() < 0.5:
        lookalike(case)
    noise(case, case.random.choice([0.01, 0.05, 0.15, 0.4]))
    return case
