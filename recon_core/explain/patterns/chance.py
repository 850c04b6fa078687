"""Significance tests for patterns. Probabilities are natural logarithms, as most are too small for a float."""

from math import exp, lgamma, log

FEWEST = 3  # differences that any pattern needs
MIN_INFERRED = 5  # differences that a pattern needs which is searched for among many
# The chance that a search may have of finding a pattern in noise, over everything that it tried.
_RISK = log(1 / 250)


def log_choose(among: int, chosen: int) -> float:
    """The logarithm of the binomial coefficient."""
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)


def hypergeometric_tail(hits: int, size: int, marked: int, rows: int) -> float:
    """The chance that `hits` or more of `size` rows are marked, if `marked` of all `rows` are so at random."""
    size, marked = max(size, hits), max(marked, hits)
    rows = max(rows, size + marked - hits)
    if hits * rows <= size * marked:
        return 0.0
    first = log_choose(marked, hits) + log_choose(rows - marked, size - hits) - log_choose(rows, size)
    # Each further term of the hypergeometric tail shrinks by more than this ratio, which bounds their sum.
    ratio = (marked - hits) * (size - hits) / ((hits + 1) * (rows - marked - size + hits + 1))
    return min(first - log(1 - ratio), 0.0)


def binomial_tail(hits: int, size: int, rate: float) -> float:
    """An upper bound on the chance that `hits` or more of `size` rows are marked, if each is so at `rate`."""
    if hits <= size * rate:
        return 0.0
    return min(log_choose(max(size, hits), hits) + hits * log(max(rate, exp(-30))), 0.0)


def is_significant(log_p: float, tried: float = 1) -> bool:
    """Whether a log probability is too small for chance, after a Bonferroni correction for the patterns `tried`."""
    return log_p + log(max(tried, 1)) < _RISK


def bits(log_p: float) -> float:
    """A natural logarithm as a number of binary digits."""
    return log_p / log(2)


def earns_its_length(saved: float, length: float) -> bool:
    """Whether a claim that takes `length` bits to state shortens the description of its rows by more than chance would.

    By Kraft's inequality, noise lets any claim save k bits beyond its length at most once in 2**k tries.
    """
    return saved - length > -bits(_RISK)
