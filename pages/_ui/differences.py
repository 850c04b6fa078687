"""Differences with both sides' values side by side."""

import re
from collections.abc import Mapping, Sequence

from pages._ui import text, theme
from recon_core.agreement import SIDES
from recon_core.result import Difference, Scope
from recon_core.text import counted, harmless

PAGE = 50
_MOST_COLUMNS = 30
_MOST_COPIES = 5


def difference_table(
    scope: Scope, page: Sequence[Difference], *, whole: bool = False, ages: Mapping[int, str] | None = None
) -> None:
    """Draw a page of differences. `whole` shows a single one with every column. `ages` are by difference id."""
    changed = {name for difference in page for name in difference.cell_causes}
    columns = [column for column in scope.layout.columns if column.role not in ("key", "ignore")]
    columns.sort(key=lambda column: (column.name not in changed, not column.totalled, column.role != "compare"))
    shown = columns if whole else columns[: max(_MOST_COLUMNS, len(changed))]
    theme.draw(
        "differences.html",
        scope=scope,
        differences=page,
        keys=scope.layout.named("key"),
        columns=shown,
        sides=SIDES,
        whole=whole,
        ages=ages,
        copies=PAGE if whole else _MOST_COPIES,
        visible=_visible,
    )
    if len(shown) < len(columns):
        text.plain(f"{counted(len(columns) - len(shown), 'more column')}: open one difference to see all.", quiet=True)


def _visible(value: str, most: int) -> str:
    """A value with whatever would be invisible spelled out, since that is often the whole difference."""
    spelled = harmless(value[:most]).replace("\xa0", r"\xa0")
    if len(value) > most:
        spelled += "…"
    return re.sub(r"^ +| +$| {2,}", lambda spaces: "␣" * len(spaces[0]), spelled)
