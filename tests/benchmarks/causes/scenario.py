"""Two copies of a table, what was done to them, and so the true cause of each difference."""

from collections import Counter, defaultdict
from datetime import datetime, time

# Where several things befell one row or cell, the cause that the product's rules are meant to rank first.
_KEY_ORDER = (
    "population", "window", "respelled", "renumbered", "late", "early", "folded", "lost day", "lost batch", "segment",
    "threshold", "lookalike", "lost",
)  # fmt: skip
_ROW_ORDER = ("transformation", "definition", "timing")
# A pattern is planted on at least this many rows. Much smaller ones cannot be told from chance by anyone.
SMALLEST = 12


class Scenario:
    def __init__(self, table, random):
        self.table, self.random = table, random
        self.source = [dict(row) for row in table.rows]
        self.target = [dict(row) for row in table.rows]
        self.terms = {"name": table.name, "key": table.key, "updated_at": "updated_at"}
        self.terms |= {"source": {"file": "source"}, "target": {"file": "target"}}
        self.terms["columns"] = {name: {"role": "context"} for name in table.source_only}
        days = sorted({self.day(at) for at in self.all})
        self.days = days
        if random.random() < 0.6:
            self.window()
        else:
            self.terms["partition_by"] = table.dated
        self.apart = defaultdict(list)  # by row: why it is on one side, as (plant, cause, the side that lacks it)
        self.cells = defaultdict(dict)  # by row and column: (plant, cause)
        self.copies = {}  # by row: (plant, cause, the rows that stand for it in the target)

    @property
    def all(self):
        return range(len(self.source))

    def window(self):
        self.terms.pop("partition_by", None)
        end = self.days[-1].fromordinal(self.days[-1].toordinal() + 1)
        self.terms["window"] = {"column": self.table.dated, "start": self.days[0], "end": end}
        return end

    def moment(self, at):
        value = self.source[at][self.table.dated]
        return value if isinstance(value, datetime) else datetime.combine(value, time())

    def day(self, at):
        return self.moment(at).date()

    def some(self, low, high):
        """Rows at random, between two shares of all."""
        return self.random.sample(self.all, max(1, round(len(self.source) * self.random.uniform(low, high))))

    def pattern(self, low, high):
        """The same, but enough for a pattern."""
        return self.random.sample(self.all, max(SMALLEST, len(self.some(low, high))))

    def is_current(self, at):
        return at not in self.copies and self.source[at]["updated_at"] == self.target[at]["updated_at"]

    def is_clean(self, at):
        return self.is_current(at) and not self.cells[at]

    def segment(self, conditions=1, most=0.45):
        """The rows that share the values of one or two columns."""
        columns = self.random.sample(self.table.kinds, conditions)
        groups = defaultdict(list)
        for at, row in enumerate(self.source):
            groups[tuple(row[name] for name in columns)].append(at)
        fitting = [rows for rows in groups.values() if SMALLEST <= len(rows) <= most * len(self.source)]
        return self.random.choice(fitting) if fitting else []

    def whole_or_segment(self):
        return self.random.choice([lambda: self.all, lambda: self.segment(1, 0.9), lambda: self.segment(2)])()

    def drop(self, rows, plant, cause, side="target"):
        for at in rows:
            self.apart[at].append((plant, cause, side))

    def change(self, rows, column, new, plant, cause):
        """`new` takes the target's row. A cell keeps the cause of the last thing that changed it."""
        for at in rows:
            row = self.target[at]
            if row[column] is not None and (value := new(row)) != row[column]:
                row[column] = value
                self.cells[at][column] = plant, cause

    def finished(self):
        """Both sides' rows, and each differing key's plant and cause."""
        source, target, truth = [], [], {}
        for at in self.all:
            ours, theirs = self.source[at], self.target[at]
            lacking = {side for _, _, side in self.apart[at]}
            if "source" not in lacking:
                source.append(ours)
            if "target" not in lacking:
                target += self.copies[at][2](theirs) if at in self.copies and not self.apart[at] else [theirs]
            if {"source", "target"} <= lacking:
                continue
            if self.apart[at]:
                truth |= self._one_sided(at, lacking)
            elif at in self.copies:
                truth[self._key(ours)] = self.copies[at][:2]
            elif cells := [why for column, why in self.cells[at].items() if ours[column] != theirs[column]]:
                truth[self._key(ours)] = min(cells, key=lambda why: _ROW_ORDER.index(why[1]))
        hidden = self.table.source_only
        return source, [{name: row[name] for name in row if name not in hidden} for row in target], truth

    def _one_sided(self, at, lacking):
        ours, theirs = self._key(self.source[at]), self._key(self.target[at])
        if "source" in lacking and any(plant in ("population", "window") for plant, _, _ in self.apart[at]):
            return {}
        # What the target did to its copy counts only while both sides have the row.
        reasons = [each for each in self.apart[at] if each[2] or not lacking - {None}]
        plant, cause, side = min(reasons, key=lambda each: _KEY_ORDER.index(each[0]))
        keys = {"source": [theirs], "target": [ours], None: [ours, theirs]}[side]
        return dict.fromkeys(keys, (plant, cause))

    def _key(self, row):
        return tuple(str(row[name]) for name in self.table.key)

    def untouched(self, rows):
        return [at for at in rows if not self.apart[at]]

    def common(self, column):
        counts = Counter(row[column] for row in self.source)
        return [value for value, count in counts.items() if count >= SMALLEST and value is not None]
