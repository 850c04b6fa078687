"""The key pairs with exactly one one-sided key of the other side once its spelling is set aside."""

from collections.abc import Iterator

from recon_core.agreement import SideName, other
from recon_core.comparison.plan import Field
from recon_core.duck import Sql
from recon_core.explain.evidence import Claim, Evidence
from recon_core.result import Basis, Cause


def respelled_key(evidence: Evidence, side: SideName) -> Iterator[Claim]:
    key, counts = evidence.plan.key, evidence.counts
    if not (counts.only_in_source and counts.only_in_target and any(field.form.kind == "text" for field in key)):
        return
    # Made once, for the first side, so that both keys of a pair are claimed.
    evidence.db.execute(f"""
        CREATE TABLE IF NOT EXISTS respelled AS
        SELECT unnest([min(rowid), max(rowid)]) AS row FROM lone WHERE finding = 0
        GROUP BY {", ".join(map(_bare, key))} HAVING count(*) = 2 AND min(side) <> max(side)""")
    yield Claim(
        "respelled_key",
        Cause.TRANSFORMATION,
        Basis.PROVEN,
        "rowid IN (FROM respelled)",
        "Keys spelled differently",
        f"{evidence.label(other(side))} has each of them under another spelling: "
        "the keys differ only in case, spaces, punctuation or leading zeros.",
        "Mend the spelling where the key is copied, or agree to set it aside.",
    )


def _bare(field: Field) -> Sql:
    if field.form.kind != "text":
        return field.held
    unpadded = rf"regexp_replace(lower(nfc_normalize({field.held})), '(^|[^0-9.])0+([0-9])', '\1\2', 'g')"
    return rf"coalesce(nullif(regexp_replace({unpadded}, '[^\pL\pN\pM]', '', 'g'), ''), {field.held})"
