"""Values as they may be shown and stored."""

import secrets
from dataclasses import dataclass, field

from recon_core.agreement import SideName
from recon_core.comparison.plan import Field
from recon_core.duck import Sql, literal

MASK = "•••"


@dataclass(frozen=True)
class Mask:
    """A sensitive value becomes a token. Equal values get equal tokens, and without the key none can be guessed."""

    key: str = field(default_factory=secrets.token_hex, repr=False)

    def shown(self, column: Field, held: Sql, side: SideName | None = None) -> Sql:
        if not column.terms.sensitive:
            return column.form.text(held, None if column.role == "key" else side)
        return f"'{MASK} ' || left(sha256({literal(self.key)} || {column.form.text(held)}), 10)"
