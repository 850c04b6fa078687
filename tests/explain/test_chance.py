from math import comb, exp

import pytest

from recon_core.explain.patterns.chance import binomial_tail, hypergeometric_tail


@pytest.mark.parametrize(
    "case", [(5, 5, 6, 500), (7, 250, 7, 500), (12, 20, 30, 100), (9, 10, 80, 100), (40, 90, 300, 1000)]
)
def test_luck_is_never_understated_and_stays_close(case):
    hits, size, marked, rows = case
    exact = sum(comb(marked, k) * comb(rows - marked, size - k) for k in range(hits, size + 1)) / comb(rows, size)
    assert exact * 0.999 <= exp(hypergeometric_tail(*case)) <= exact * 2


def test_what_is_expected_is_no_surprise():
    assert (
        hypergeometric_tail(10, 100, 100, 1000) == hypergeometric_tail(50, 50, 50, 50) == binomial_tail(5, 10, 0.5) == 0
    )
