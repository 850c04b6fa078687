"""The names of a run's working tables in DuckDB, and of their columns. Other modules take the names from here.

`at` is a field's position in the plan. Rows flow through the tables in the order in which they are listed below: raw,
normalised, in scope, and then into the four tables that hold every difference. An alias that lives within one query
is not listed. Nor are the columns of the differences file, which `result.differences` describes.
"""

from enum import IntEnum
from typing import Literal

from recon_core.agreement import SideName
from recon_core.duck import Database, Sql

# Columns that say something about a whole row

SIDE = "side"  # 'source' or 'target'
MOMENT = "moment"  # the row's date and time in the agreement's time zone, or NULL if nothing dates it
PENDING = "fresh"  # whether the row is younger than the agreement's `settle` time
SCOPE_STATUS = "place"  # a `ScopeStatus`
FINDING = "finding"  # the number of the difference's finding, and 0 until a rule gives it one
KEY_ID = "id"  # numbers the ambiguous keys
NULL_KEY = "null_key"  # whether a part of the key is NULL
LINE = "line"  # under `match`: the row's place in its side, from 1. An item that was brought forward has one below 0
ROW_ID = "row"  # the rowid of the unmatched or changed row that this row is about

ABSORBED = -1  # in a `finding_column`: the cells differ, but the terms let that pass


class ScopeStatus(IntEnum):
    """Whether a row is in scope, or else what left it out."""

    IN_SCOPE = 0
    POPULATION = 1
    WINDOW = 2
    UNDATED = 3  # it has no date to place it in the window


def row_count_column(side: SideName) -> Sql:
    """How many rows an ambiguous key has on one side."""
    return f"{side}_rows"


# Columns that hold one field

Prefix = Literal["c", "s", "t"]  # of the columns that hold values
ONE_SIDE: Prefix = "c"  # in a table where each row comes from one side, which is all but the changed rows


def prefix_of(side: SideName) -> Prefix:
    """The prefix of one side's values among the changed rows."""
    return "s" if side == "source" else "t"


def raw_column(position: int) -> Sql:
    """A column as it was read or fetched, by its position in that table. The readers in `sources` name it so."""
    return f"r{position}"


def value_column(at: int, prefix: Prefix = ONE_SIDE) -> Sql:
    """A field's normalised value. `Field.column_sql` and `Field.cell` are the short ways to ask for it."""
    return f"{prefix}{at}"


def finding_column(at: int) -> Sql:
    """NULL if a compared field's cells are equal, ABSORBED if the terms let them pass, and else as FINDING."""
    return f"f{at}"


def spelling_column(at: int) -> Sql:
    """A hash of a number's digits as they were written. Only a field with `spellings` has it."""
    return f"w{at}"


def loss_column(at: int) -> Sql:
    """Whether the side's expression gave NULL by accident. Only a field with `losses` has it."""
    return f"x{at}"


def lacking_column(step: int) -> Sql:
    """What a step of the side's `look_up` found no entry for. NULL if it found one, or the row needs none."""
    return f"n{step}"


# Each side, before matching (made by `comparison.prepare`)


def raw_table(side: str) -> Sql:
    """The rows as they were read from a file or fetched from a database: raw columns."""
    return f"{side}_raw"


def normalised_table(side: SideName) -> Sql:
    """Every row that was read: values, spelling, loss and lacking columns, MOMENT, PENDING and SCOPE_STATUS."""
    return f"{side}_all"


def in_scope_table(side: SideName) -> Sql:
    """The rows in scope, rolled up and rounded as agreed: values, MOMENT and PENDING, and under `match` LINE."""
    return f"{side}_rows"


# Matching under the terms of `match` (made by `matching`, whose steps have tables of their own in `matching.tables`)

# A row for each row that is in a match: its MATCH, that one's PASS (a position) and STATE, the row's SIDE and LINE.
MATCHED_ROWS = "matched_rows"
# The same for the matches that a tie leaves possible, of which a row can be in several.
CANDIDATE_ROWS = "candidate_rows"
# The SIDE and LINE of each unmatched row that has a possible partner left.
TIED_ROWS = "tied_rows"
MATCH, PASS, STATE = "match_number", "pass", "state"
SINCE = "since"  # the day from which an open item ages
FIRST_RUN = "first_run"  # the id of the run in which an item was first open


def brought_table(side: SideName) -> Sql:
    """The open items of an earlier run: LINE, MOMENT, SINCE, FIRST_RUN, and a raw column of text for each field."""
    return f"{side}_brought"


# The differences (made by `comparison.ambiguous` and `comparison.match`)

# A row for each key that only one side has: SIDE, values, MOMENT, PENDING and FINDING, and under `match` LINE.
UNMATCHED_ROWS = "unmatched_rows"
# A row for each key that repeats or is NULL: KEY_ID, the key's values, NULL_KEY, both row counts, MOMENT and FINDING.
AMBIGUOUS_KEYS = "ambiguous_keys"
# The rows of those keys, which are not matched: KEY_ID, SIDE, values and MOMENT.
AMBIGUOUS_ROWS = "ambiguous_rows"
# Matched rows that are not identical: both sides' values, MOMENT, PENDING and each compared field's finding column.
CHANGED_ROWS = "changed_rows"
# The one-sided keys that `absent_is_zero` takes out of scope, with the columns of UNMATCHED_ROWS.
ZERO_ROWS = "zero_rows"
# A step on the way to AMBIGUOUS_KEYS: KEY_ID and the key's values.
REPEATED_KEYS = "repeated_keys"

# Explaining the differences

# Unmatched keys that the other side has outside its scope: ROW_ID, and their SCOPE_STATUS and MOMENT over there.
KEYS_ELSEWHERE = "elsewhere"
# The ROW_ID of each unmatched key that the other side has under another spelling.
RESPELLED_KEYS = "respelled"
# Pairs of differing rows that hold the same values under other keys, while `explain.patterns.moves` looks at them.
LOOKALIKE_ROWS = "lookalike_rows"
# Unmatched rows that differ only in their currency: the `old` and the `new` one, and both rowids as `places`.
CURRENCY_PAIRS = "currency_pairs"
# The rows that each search found: its NUMBER, the table that the row is in (ORIGIN), and its ROW_ID or KEY_ID there.
FOUND_ROWS = "found_rows"
NUMBER, ORIGIN = "number", "origin"
# A view of the changed rows once the rules have run. It adds ROW_ID, and the FINDING that gives the row its cause.
EXPLAINED_ROWS = "explained_rows"

# What release 0.1.0 called the tables that a cause rule reads.
RELEASED_NAMES = {UNMATCHED_ROWS: "lone", AMBIGUOUS_ROWS: "aside", AMBIGUOUS_KEYS: "ambiguous", CHANGED_ROWS: "paired"}


def unexplained_on(side: SideName) -> Sql:
    """A condition for the unmatched rows of one side that have no finding yet."""
    return f"{SIDE} = '{side}' AND {FINDING} = 0"


def create_rule_tables(db: Database) -> None:
    """Create the empty tables that explaining fills, and a view of each table of differences by its released name."""
    db.execute(f"CREATE TABLE {KEYS_ELSEWHERE}({ROW_ID} BIGINT, {SCOPE_STATUS} INTEGER, {MOMENT} TIMESTAMP)")
    db.execute(f"CREATE TABLE {RESPELLED_KEYS}({ROW_ID} BIGINT)")
    db.execute(f"CREATE TABLE {FOUND_ROWS}({NUMBER} INTEGER, {ORIGIN} VARCHAR, {ROW_ID} BIGINT)")
    for table, released in RELEASED_NAMES.items():
        db.execute(f"CREATE VIEW {released} AS SELECT *, rowid FROM {table}")


def create_explained_rows(db: Database, finding: Sql) -> None:
    """Create EXPLAINED_ROWS. `finding` picks a row's finding from those of its cells."""
    db.execute(
        f"CREATE VIEW {EXPLAINED_ROWS} AS SELECT rowid AS {ROW_ID}, *, {finding} AS {FINDING} FROM {CHANGED_ROWS}"
    )


# Comparing inside a database (made by `strategies`). Tables that were fetched have raw columns, in the order given.

SUSPECT_KEYS = "suspect_keys"  # fetched: the hash of each key whose rows may differ
JOINED_ROWS = "joined_rows"  # fetched: for each side in turn, 1 if it has a row, and that row's raw columns
UNWRITTEN_FLOATS = "unwritten_floats"  # fetched: a group of the totals, floats that are missing from it, and a count
FETCHED_OUT_OF_SCOPE = "fetched_out_of_scope"  # fetched: a row's key, its date if it has one, and its scope status


def checksums_table(side: SideName) -> Sql:
    """Fetched: each bucket's number and checksum."""
    return f"{side}_buckets"


def suspects_table(side: SideName) -> Sql:
    """The rows of a file that may differ, with the columns of `in_scope_table`."""
    return f"{side}_suspects"


def update_times_table(side: SideName) -> Sql:
    """Fetched: for a sample of the rows, a hash of the key and a hash of `updated_at`."""
    return f"{side}_stamps"


# Surveying the sides before any run (made by `engine.surveying` and `survey`)

KEY_COLUMNS = "key_columns"  # both sides' rows, with SIDE and the values that the candidate keys use
PREVIEW = "first_rows"  # fetched: the first rows of a table or query


def population_table(side: SideName) -> Sql:
    """The rows of the population, with no window and no roll-up, and with the columns of `normalised_table`."""
    return f"{side}_kept"


def key_values_table(side: SideName) -> Sql:
    """The same rows, with each value as it would be compared if its column were in the key."""
    return f"{side}_keyed"


def key_hashes_table(side: SideName) -> Sql:
    """Fetched: a candidate key's number, and the hash of one of its values."""
    return f"{side}_keys"
