"""When a cron line ticks.

A fixed time that the clocks skip ticks as soon as they have changed, and one that occurs twice ticks the first time.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from recon_core.agreement import Agreement, Period, resolve_window
from recon_core.errors import did_you_mean
from recon_core.workflow.entries import MAX_NAME, typed
from recon_core.workflow.errors import Refused

_ADVICE = "Give minute, hour, day of the month, month and day of the week, such as `0 2 * * *` for 02:00 every day."


def checked(cron: str, zone: str) -> str:
    """The line with single spaces, once it and its zone are known to be valid."""
    cron = " ".join(typed(cron, "cron line", limit=MAX_NAME).split())
    if zone not in (zones := available_timezones()):
        raise Refused(f"`{zone[:MAX_NAME]}` is not a time zone. {did_you_mean(zone[:MAX_NAME], sorted(zones))}")
    if len(cron.split()) != 5:
        raise Refused(f"`{cron}` does not have five parts. {_ADVICE}")
    try:
        first = next(after(cron, zone, datetime.now(UTC)), None)
    except CronSimError as problem:
        raise Refused(f"`{cron}` cannot be read: {str(problem).lower()}. {_ADVICE}") from None
    if first is None:
        raise Refused(f"`{cron}` names a time that never comes. {_ADVICE}")
    return cron


def in_words(cron: str, zone: str) -> str:
    return f"{CronSim(cron, datetime.now(UTC)).explain()} ({zone})"


def after(cron: str, zone: str, moment: datetime) -> Iterator[datetime]:
    """The ticks after `moment`, in UTC."""
    last = moment.astimezone(UTC)
    for local in CronSim(cron, moment.astimezone(ZoneInfo(zone))):
        # From inside an hour's second passing, the library offers a tick of its first.
        if (tick := local.astimezone(UTC)) > last:
            yield (last := tick)


def between(cron: str, zone: str, start: datetime, end: datetime) -> Iterator[datetime]:
    """The ticks with `start < tick <= end`."""
    return takewhile(lambda tick: tick <= end, after(cron, zone, start))


def by_window(agreement: Agreement, ticks: Iterable[datetime]) -> dict[Period, datetime]:
    """The last tick of each window. Ticks that share one would read the same rows if they all ran now."""
    zone = ZoneInfo(agreement.timezone)
    days: dict[date, datetime] = {tick.astimezone(zone).date(): tick for tick in ticks}
    window = agreement.window
    return {
        resolve_window(window, agreement.timezone, tick) if window and rolls(agreement) else Period(None, None): tick
        for tick in days.values()
    }


def rolls(agreement: Agreement) -> bool:
    return agreement.window is not None and agreement.window.period not in (None, "chosen")
