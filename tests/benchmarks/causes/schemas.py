"""Four unlike kinds of table, filled at random. Nothing here knows how causes are found."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

NAMES = "Müller Østergaard Nguyen García Okafor Kowalski Lefèvre Johansson Rossi Tanaka Novák Fitzgerald".split()  # noqa: SIM905


def cents(number, places=2, rounding=ROUND_HALF_UP):
    return Decimal(number).quantize(Decimal(1).scaleb(-places), rounding)


@dataclass
class Table:
    """Rows, and which columns can play which part in a planted cause."""

    name: str
    rows: list[dict]
    key: list[str]
    dated: str
    kinds: list[str]  # columns with few values
    amount: str
    addend: str  # a number that could be part of the amount
    fine: str  # a number with four decimals
    code: str  # a column that could be recoded
    text: str
    stamp: str  # a timestamp that does not date the row
    rate_by: str
    batch: str | None = None
    source_only: list[str] = field(default_factory=list)


class Dice:
    def __init__(self, random, size):
        self.random, self.size = random, size
        self.skew = random.choice([0, 0.6, 1.2, 2])
        self.scale = random.choice([0.5, 2.5, 4, 4, 6.5])
        self.start = datetime(2025, 1, 1) + timedelta(days=random.randrange(500))
        self.days = random.choice([12, 30, 30, 60])

    def pick(self, *values):
        return self.random.choices(values, [1 / (rank + 1) ** self.skew for rank in range(len(values))])[0]

    def money(self, places=2):
        return cents(self.random.lognormvariate(self.scale, 1.1) + 0.05, places)

    def moments(self):
        seconds = sorted(self.random.randrange(self.days * 86400) for _ in range(self.size))
        return [self.start + timedelta(seconds=each) for each in seconds]

    def after(self, moment):
        return moment + timedelta(seconds=self.random.randrange(60, 200_000))

    def person(self):
        return f"{self.random.choice(NAMES)} {self.random.choice(NAMES)} {self.random.randrange(1000)}"


def orders(dice):
    rows = [
        {
            "order_id": f"SO-{at:06}",
            "ordered_on": moment.date(),
            "channel": dice.pick("web", "store", "phone", "partner", "kiosk"),
            "currency": dice.pick("EUR", "USD", "GBP", "SEK"),
            "is_test": dice.random.random() < 0.06,
            "status": dice.pick("delivered", "shipped", "accepted", "returned"),
            "customer": dice.person(),
            "total": dice.money(),
            "freight": cents(dice.random.choice([0, dice.random.uniform(1, 30)])),
            "weight": dice.money(4),
            "shipped_at": dice.after(moment),
            "updated_at": dice.after(moment),
        }
        for at, moment in enumerate(dice.moments())
    ]
    parts = ("total", "freight", "weight", "status", "customer", "shipped_at", "currency")
    return Table("orders", rows, ["order_id"], "ordered_on", ["channel", "currency", "is_test"], *parts)


def ledger(dice):
    moments = dice.moments()
    rows = [
        {
            "journal": 70_000 + at // 3,
            "line": at % 3 + 1,
            "posted": moments[at - at % 3].date(),
            "load_id": 100 + at * 14 // dice.size,
            "entity": dice.pick(1000, 1100, 2000, 3100, 3200, 4000),
            "book": dice.pick("local", "group", "tax"),
            "cost_centre": dice.pick("sales", "plant", "office", None),
            "side": dice.pick("debit", "credit"),
            "memo": dice.person(),
            "value": dice.money() * dice.random.choice([1, 1, -1]),
            "vat": dice.money(),
            "quantity": dice.money(4),
            "approved_at": dice.after(moment),
            "updated_at": dice.after(moment),
        }
        for at, moment in enumerate(moments)
    ]
    parts = ("value", "vat", "quantity", "side", "memo", "approved_at", "entity")
    return Table("ledger", rows, ["journal", "line"], "posted", ["entity", "book", "cost_centre"], *parts, "load_id")


def claims(dice):
    regions = [f"R{number:02}" for number in range(15)]
    rows = [
        {
            "claim": f"clm{dice.random.randrange(10**6):06}x{at}",
            "received_at": moment,
            "product": dice.pick("motor", "home", "travel", "health"),
            "region": dice.pick(*regions),
            "desk": dice.pick("retail", "broker", "staff"),
            "severity": dice.pick(1, 2, 3, 4),
            "claimant": dice.person(),
            "paid": dice.money(),
            "excess": cents(dice.pick(0, 50, 150, 500)),
            "reserve": dice.money(4),
            "decided_at": dice.after(moment),
            "updated_at": dice.after(moment),
        }
        for at, moment in enumerate(dice.moments())
    ]
    parts = ("paid", "excess", "reserve", "severity", "claimant", "decided_at", "product")
    return Table("claims", rows, ["claim"], "received_at", ["product", "region", "desk"], *parts, None, ["desk"])


def events(dice):
    rows = [
        {
            "event_id": f"e{dice.random.getrandbits(64):016x}",
            "at": moment,
            "source_file": f"part-{at * 20 // dice.size}.json",
            "platform": dice.pick("android", "ios", "desktop", "tv"),
            "country": dice.pick("DE", "US", "IN", "BR", "JP", "NA", None),
            "is_bot": dice.random.random() < 0.15,
            "action": dice.pick("viewed", "clicked", "searched", "bought", "shared"),
            "title": dice.person(),
            "revenue": dice.money() if dice.random.random() < 0.6 else dice.pick(None, cents(0)),
            "fee": dice.money(),
            "score": dice.money(4),
            "seen_at": dice.after(moment),
            "updated_at": dice.after(moment),
        }
        for at, moment in enumerate(dice.moments())
    ]
    parts = ("revenue", "fee", "score", "action", "title", "seen_at", "platform")
    return Table("events", rows, ["event_id"], "at", ["platform", "country", "is_bot"], *parts, "source_file")


SCHEMAS = (orders, ledger, claims, events)
