"""Joins claims that tell one story, such as both halves of a renamed key, so that they make one finding."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from recon_core.comparison.plan import Field
from recon_core.explain.assign import Assigned
from recon_core.explain.context import RuleContext
from recon_core.explain.money import main_money, money_rank
from recon_core.explain.patterns.chance import FEWEST
from recon_core.explain.patterns.overlap import SAME_ROWS, overlap, row_sets
from recon_core.result import Basis

_ROWS_PER_SCATTERED_CELL = 20


@dataclass(frozen=True)
class Story:
    """The claims of one finding. The first gives it its rule, cause and words."""

    id: str
    parts: tuple[Assigned, ...]

    @property
    def fields(self) -> list[Field]:
        return list(dict.fromkeys(each.field for each in self.parts if each.field))


def join_stories(context: RuleContext, assigned: Sequence[Assigned]) -> list[Story]:
    """Join claims that name the same story, and those of one rule that took the same rows in several columns."""
    named: dict[object, list[Assigned]] = {}
    for each in assigned:
        named.setdefault(each.claim.story or f"claim {each.number}", []).append(each)
    joined: list[list[Assigned]] = []
    for parts in named.values():
        alike = next((other for other in joined if _on_same_rows(context, other[0], parts[0])), None)
        if alike is None:
            joined.append(parts)
        else:
            alike += parts
    stories = []
    # Unexplained cells that are scattered over several columns, and then lost values. The main money stays apart.
    money, few = main_money(context.plan), max(FEWEST, context.counts.matched // _ROWS_PER_SCATTERED_CELL)
    joined = _pooled(
        joined, lambda each: each.claim.basis == Basis.DEFAULT and each.field not in (None, money) and each.count <= few
    )
    joined = _pooled(
        joined, lambda each: each.claim.rule == "turned_null" and each.field is not money and not each.claim.story
    )
    seen: Counter[str] = Counter()
    for parts in joined:
        identity = "".join(sorted(map(_identity, parts)))
        # Findings about sensitive values can have the same marks.
        numbered = f"{identity}{seen[identity]}" if seen[identity] else identity
        seen[identity] += 1
        stories.append(Story(hashlib.sha256(numbered.encode()).hexdigest()[:12], _lead_first(parts)))
    return stories


def _pooled(joined: list[list[Assigned]], belongs: Callable[[Assigned], bool]) -> list[list[Assigned]]:
    """Make one finding of those whose claims all belong together, if there are several."""
    alike = [parts for parts in joined if all(map(belongs, parts))]
    if len(alike) < FEWEST:
        return joined
    return [*(parts for parts in joined if parts not in alike), sorted(chain(*alike), key=lambda each: -each.count)]


def _identity(part: Assigned) -> str:
    """What a claim says, so that no rewording and no new label of a side changes a finding's id."""
    return json.dumps([part.claim.rule, part.side, part.field and part.field.name, *map(str, part.claim.marks)])


def _on_same_rows(context: RuleContext, first: Assigned, second: Assigned) -> bool:
    ours, theirs = first.field, second.field
    if not (ours and theirs) or ours is theirs or first.claim.rule != second.claim.rule:
        return False
    if first.claim.cause != second.claim.cause or min(first.count, second.count) < SAME_ROWS * max(
        first.count, second.count
    ):
        return False
    # Two conversions that each change every row have their rows in common, and nothing else.
    if first.claim.basis == Basis.INFERRED and first.count >= SAME_ROWS * context.counts.matched:
        return False
    return overlap(row_sets(context, ours)[first.number], row_sets(context, theirs)[second.number]) >= SAME_ROWS


def _lead_first(parts: list[Assigned]) -> tuple[Assigned, ...]:
    """Among the claims of the first rule, rows come before cells, and money before other columns."""

    def place(part: Assigned) -> tuple[bool, bool, int]:
        return part.claim.rule != parts[0].claim.rule, bool(part.field), -money_rank(part.field) if part.field else 0

    return tuple(sorted(parts, key=place))
