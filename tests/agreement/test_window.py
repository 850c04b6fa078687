from datetime import UTC, date, datetime, timedelta

import pytest

from recon_core.agreement import Window, resolve_window
from recon_core.agreement.window import instant
from recon_core.errors import AgreementError

NOW = datetime(2026, 5, 13, 12, tzinfo=UTC)


def days(period, as_of=NOW, zone="UTC", chosen=None):
    found = resolve_window(Window(column="at", period=period), zone, as_of, chosen)
    return tuple(bound and bound.date().isoformat() for bound in (found.start, found.end))


@pytest.mark.parametrize(
    ("period", "start", "end"),
    [
        ("today", "2026-05-13", "2026-05-14"),
        ("previous_day", "2026-05-12", "2026-05-13"),
        ("previous_week", "2026-05-04", "2026-05-11"),
        ("previous_month", "2026-04-01", "2026-05-01"),
        ("previous_quarter", "2026-01-01", "2026-04-01"),
        ("month_to_date", "2026-05-01", "2026-05-14"),
        ("last_7_days", "2026-05-06", "2026-05-13"),
        ("before_today", None, "2026-05-13"),
    ],
)
def test_rolling_periods(period, start, end):
    assert days(period) == (start, end)


@pytest.mark.parametrize(
    ("month", "start"), [(1, "2023-10-01"), (3, "2023-10-01"), (4, "2024-01-01"), (9, "2024-04-01"), (12, "2024-07-01")]
)
def test_the_previous_quarter_in_a_leap_year(month, start):
    assert days("previous_quarter", NOW.replace(year=2024, month=month))[0] == start


def test_today_is_that_of_the_agreements_zone():
    assert days("previous_month", datetime(2026, 4, 30, 20, tzinfo=UTC), "Asia/Tokyo") == ("2026-04-01", "2026-05-01")


def test_the_day_the_clocks_go_forward_is_short():
    period = resolve_window(Window(column="at", start="2026-03-29", end="2026-03-30"), "Europe/Berlin", NOW)
    assert period.end.astimezone(UTC) - period.start.astimezone(UTC) == timedelta(hours=23)


def test_an_hour_that_occurs_twice_means_its_later_instant():
    later = datetime(2026, 10, 25, 1, 30, tzinfo=UTC)
    assert instant(datetime(2026, 10, 25, 2, 30), "Europe/Berlin").astimezone(UTC) == later


def test_only_a_chosen_period_is_given_for_each_run():
    january = (date(2026, 1, 1), date(2026, 2, 1))
    assert days("chosen", chosen=january) == ("2026-01-01", "2026-02-01")
    with pytest.raises(AgreementError, match="Give its start"):
        days("chosen")
    with pytest.raises(AgreementError, match="fixes its own window"):
        days("today", chosen=january)


def test_an_empty_window_is_refused():
    with pytest.raises(AgreementError, match="first moment that is left out"):
        days("chosen", chosen=(date(2026, 1, 1), date(2026, 1, 1)))
