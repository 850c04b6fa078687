"""Whether a pattern is beyond chance. Probabilities are natural logarithms, as most are too small for a float."""

from math import exp, lgamma, log

MIN_INFERRED = 5  # differences that a pattern needs
# The chance that a search may have of finding a pattern in noise, over everything that it tried.
_RISK = log(1 / 250)


def ways(among: int, chosen: int) -> float:
    """The number of ways to choose, as a logarithm."""
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)


def by_luck(hits: int, size: int, marked: int, rows: int) -> float:
    """The chance that `hits` or more of `size` rows are marked, if `marked` of all `rows` are so at random."""
    size, marked = max(size, hits), max(marked, hits)
    rows = max(rows, size + marked - hits)
    if hits * rows <= size * marked:
        return 0.0
    first = ways(marked, hits) + ways(rows - marked, size - hits) - ways(rows, size)
    # Each further term of the hypergeometric tail shrinks by more than this ratio, which bounds their sum.
    ratio = (marked - hits) * (size - hits) / ((hits + 1) * (rows - marked - size + hits + 1))
    return min(first - log(1 - ratio), 0.0)


def at_rate(hits: int, size: int, rate: float) -> float:
    """An upper bound on the chance that `hits` or more of `size` rows are marked, if each is so at `rate`."""
    if hits <= size * rate:
        return 0.0
    return min(ways(max(size, hits), hits) + hits * log(max(rate, exp(-30))), 0.0)


def beyond_chance(luck: float, tried: float = 1) -> bool:
    return luck + log(max(tried, 1)) < _RISK
