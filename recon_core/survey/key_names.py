"""What a column's name says about its use as a key."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase

from recon_core.agreement import SIDES, fold_name
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import ComparisonPlan, Field

Key = tuple[Field, ...]
DEFAULT_PATTERNS = ("id", "*_id", "id_*", "key", "*_key", "*_no", "*_nr", "*_number", "*_code", "*_ref", "*uuid", "sku")
_MOST_NAMED = 8
_LOAD = re.compile(
    r"(^|_)(etl|elt|dw|dwh|load(ed)?|batch|ingest\w*|insert\w*|import\w*|extract\w*|sync\w*|fivetran|airbyte|dbt|sdc"
    r"|updated?|modified|rowid|row_(num\w*|id|no)|unnamed)(_|$)|^(index|row|column_1)$"
)
_MEASURE = re.compile(
    r"(^|_)(amount|amt|total|price|cost|qty|quantity|balance|value|net|gross|tax|fee|rate|weight)(_|$)"
)


class KeyOrigin(Enum):
    """Why a candidate key is tried. Of two keys that do equally well, the one whose origin comes first here wins."""

    IN_USE = auto()
    DECLARED = auto()
    NAMED_AFTER_TABLE = auto()
    NAMED_LIKE_KEY = auto()
    FOUND_IN_DATA = auto()


def named_keys(
    plan: ComparisonPlan, fields: list[Field], declared: Sequence[str], patterns: Sequence[str] | None
) -> dict[Key, KeyOrigin]:
    """Candidates that need no look at the data, each with the reason for trying it."""
    by_name = {fold_name(field.name): field for field in fields}
    origins: dict[Key, KeyOrigin] = {}
    for names, origin in ((plan.agreement.key, KeyOrigin.IN_USE), (declared, KeyOrigin.DECLARED)):
        if names and all(fold_name(name) in by_name for name in names):
            origins.setdefault(in_order([by_name[fold_name(name)] for name in names]), origin)
    stems = {word.rstrip("s") for side in SIDES for word in words(plan.tables[side].name).split("_") if len(word) > 3}
    echoes = {f"{stem}{ending}" for stem in stems for ending in ("", "id", "key", "no", "nr", "number", "code", "ref")}
    wanted = [pattern.strip().lower() for pattern in (DEFAULT_PATTERNS if patterns is None else patterns)]
    named: dict[Key, KeyOrigin] = {}
    for field in fields:
        if any(name.replace("_", "") in echoes for name in _own_names(field)):
            named[field,] = KeyOrigin.NAMED_AFTER_TABLE
    for field in fields:
        spellings = [*_own_names(field), fold_name(field.name)]
        if any(fnmatchcase(name, pattern) for name in spellings for pattern in wanted):
            named.setdefault((field,), KeyOrigin.NAMED_LIKE_KEY)
    for key in list(named)[:_MOST_NAMED]:
        origins.setdefault(key, named[key])
    return origins


def in_order(fields: Sequence[Field]) -> Key:
    return tuple(sorted(fields, key=lambda field: field.at))


def words(name: str) -> str:
    """A name in lower case with underscores, so that OrderID, "Order ID" and order_id are alike."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def names_load_metadata(name: str) -> bool:
    return _LOAD.search(words(name)) is not None


def holds_load_metadata(field: Field) -> bool:
    return any(names_load_metadata(field.names[side] or "") for side in SIDES)


def holds_measure(field: Field) -> bool:
    if not isinstance(field.form, NumberType) or any(re.search("(^|_)(id|key|no|code)$", n) for n in _own_names(field)):
        return False
    return field.totalled or field.form.scale > 0 or any(map(_MEASURE.search, _own_names(field)))


def _own_names(field: Field) -> list[str]:
    return [words(field.names[side] or "") for side in SIDES]
