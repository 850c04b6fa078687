"""The target's values are the source's times one factor: other units, a tax or a rate."""

from collections.abc import Iterator
from decimal import Decimal

from recon_core.comparison.census import Between
from recon_core.comparison.forms import NumberForm
from recon_core.comparison.plan import Field
from recon_core.explain.evidence import MIN_INFERRED, Claim, Evidence
from recon_core.result import Basis, Cause


def constant_factor(evidence: Evidence, field: Field) -> Iterator[Claim]:
    if not isinstance(field.form, NumberForm) or field.terms.sensitive:
        return
    source, target = field.form.approximate(f"s{field.at}"), field.form.approximate(f"t{field.at}")
    left = f"paired WHERE f{field.at} = 0 AND {source} <> 0 AND {target} <> 0"
    decimals = f"strlen(split_part({field.form.text(f't{field.at}')}, '.', 2))"
    count, ratio, places = evidence.rows(f"SELECT count(*), median({target} / {source}), max({decimals}) FROM {left}")[
        0
    ]
    if count < MIN_INFERRED:
        return
    half = 0.5 * 10.0**-places
    factors = list(dict.fromkeys(Decimal(f"{ratio:.{digits}g}") for digits in range(1, 10)))
    fits = [f"abs({source} * {float(each)!r} - {target}) <= {half!r} + abs({target}) * 1e-14" for each in factors]
    fitting = evidence.rows(f"SELECT {', '.join(f'count(*) FILTER ({each})' for each in fits)} FROM {left}")[0]
    best = fitting.index(max(fitting))
    factor = factors[best]
    if factor == 1 or fitting[best] < MIN_INFERRED:
        return
    # An agreeing row fits too if its value is so small that the factor vanishes in rounding.
    small = Decimal(half) / abs(factor - 1)
    unmoved = sum((evidence.census.source.tally([], [Between(field, -small, small)]) or {}).values())
    if (fitting[best] + unmoved) * 5 >= evidence.counts.matched * 4:
        yield Claim(
            "constant_factor",
            Cause.DEFINITION,
            Basis.INFERRED,
            fits[best],
            "A constant factor",
            f"{evidence.label('target')} holds {factor:f} times the value in {evidence.label('source')}.",
            "Agree which unit, tax or rate the column is in.",
            marks=(f"{factor:f}",),
        )
