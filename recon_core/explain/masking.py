"""Values as they may be shown and stored. A sensitive value becomes a token of ten hexadecimal digits.

The token starts as a keyed hash of the value, by which follow-up knows a difference from run to run. Shown like that,
it would let anyone who can have a guess compared recognise the value. So a stored run scrambles it, in another way for
each difference and column, and follow-up unscrambles it. Tokens then show only whether one difference's values agree.
"""

import secrets
from dataclasses import dataclass, field

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import Field
from recon_core.duck import Sql, literal, literals
from recon_core.result import Layout

MASK = "•••"
_ROUNDS = "1234"


@dataclass(frozen=True)
class Mask:
    key: str = field(default_factory=secrets.token_hex, repr=False)
    salt: str | None = None  # of one run; without it, tokens are not scrambled

    def shown(
        self, column: Field, stored: Sql, number: Sql, side: SideName | None = None, *, copy: bool = False
    ) -> Sql:
        """SQL for a cell as it is shown, in the difference whose id is `number`.

        `copy` says that it is in one of the rows of an ambiguous key.
        """
        if not column.terms.sensitive:
            return column.form.text(stored, None if column.role == "key" else side)
        token = f"left(sha256({literal(self.key)} || {column.form.text(stored)}), 10)"
        if self.salt:
            token = self._scrambled(token, _tweak(number, column.at, side if copy and column.role != "key" else None))
        return f"'{MASK} ' || {token}"

    def disguised(self, fingerprint: Sql, side: Sql, line: Sql) -> Sql:
        """A row's fingerprint as it is stored, so that two runs' files do not show which rows they share, and back."""
        return f"xor({fingerprint}, md5_number_lower({literal(f'{self.key}/{self.salt}/')} || {side} || {line}))"

    def unscrambled(self, layout: Layout, rows: Sql) -> Sql:
        """A relation like the differences file `rows`, with tokens that are alike from run to run."""
        shown = [(at, column) for at, column in enumerate(layout.columns) if column.role != "ignore"]
        if not (self.salt and any(column.sensitive for _, column in shown)):
            return rows

        def plain(cell: Sql, at: int, side: SideName | None = None) -> Sql:
            if not layout.columns[at].sensitive:
                return cell
            tweak = _tweak("id", at, None if layout.columns[at].role == "key" else side)
            return f"'{MASK} ' || {self._scrambled(f'right({cell}, 10)', tweak, undo=True)}"

        replaced = []
        for side in SIDES:
            replaced += [f"{plain(f'{side}_{at}', at)} AS {side}_{at}" for at, column in shown if column.sensitive]
            cells = ", ".join(plain(f"cells[{place}]", at, side) for place, (at, _) in enumerate(shown, 1))
            copies = f"""list_transform(from_json({side}_rows, '[["VARCHAR"]]'), lambda cells: [{cells}])"""
            replaced.append(f"to_json(list_sort({copies}))::VARCHAR AS {side}_rows")
        return f"(SELECT * REPLACE ({', '.join(replaced)}) FROM {rows})"

    def _scrambled(self, token: Sql, tweak: Sql, *, undo: bool = False) -> Sql:
        """A Feistel network over the token's halves, which gives another permutation for each tweak."""
        first, second = "left(token, 5)", "right(token, 5)"
        kept, changed = (first, second) if undo else (second, first)
        pad = f"left(sha256({literal(f'{self.key}/{self.salt}/')} || {tweak} || round || {kept}), 5)"
        mixed = f"printf('%05x', xor(('0x' || {changed})::INTEGER, ('0x' || {pad})::INTEGER))"
        step = f"{mixed} || {kept}" if undo else f"{kept} || {mixed}"
        return f"list_reduce([{literals(_ROUNDS[::-1] if undo else _ROUNDS)}], lambda token, round: {step}, {token})"


def _tweak(number: Sql, at: int, side: SideName | None) -> Sql:
    """What makes the scrambling differ for each difference and column.

    The rows of an ambiguous key are scrambled by side too, or a thousand guesses could be tried under one key.
    """
    return f"({number}) || '/{at}/{side or ''}/'"
