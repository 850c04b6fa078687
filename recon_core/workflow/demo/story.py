"""The demo's stories, which are told through the same calls that the pages make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

from recon_core import workflow
from recon_core.agreement import SIDES, Agreement, InputName
from recon_core.agreement.due import Due
from recon_core.result import Cause
from recon_core.result.matching import MatchState
from recon_core.store import Home
from recon_core.workflow.demo import bank, books, data, migration
from recon_core.workflow.demo.data import Faults

Announce = Callable[[str, int], None]  # given a step that begins, and how many runs it has
PEOPLE = (
    (data.STEWARD, "Data steward", workflow.Role.STEWARD),
    (data.FINANCE, "Finance owner", workflow.Role.STEWARD),
    (data.WAREHOUSE, "Warehouse owner", workflow.Role.STEWARD),
    ("auditor@example.com", "Auditor", workflow.Role.VIEWER),
    ("admin@example.com", "Administrator", workflow.Role.ADMIN),
)
ORDER_FAULTS = (
    Faults(lost=21, late=14, cancelled=26, split=9, mispriced=17, doubled=6),
    Faults(lost=12, late=11, cancelled=19, split=7, mispriced=9),
    Faults(lost=3, late=9, cancelled=14, split=6, mispriced=4),
    Faults(lost=2, late=7, cancelled=8, split=3, mispriced=2),
    Faults(lost=9, late=12, cancelled=15, split=5, mispriced=6, doubled=3),
)
PAYOUT_MONTHS = 2
RUNS = len(ORDER_FAULTS) + PAYOUT_MONTHS + 6 + len(data.BALANCE_FAULTS) + migration.RUNS
ACCEPTED_BECAUSE = {
    Cause.TIMING: "Placed in the last hour of the month. The warehouse counts them in the next one.",
    Cause.SCOPE: "Cancelled after they were invoiced. The credit notes follow next month.",
    Cause.DEFINITION: "Billed in two instalments, which add up to the order in the warehouse.",
}


@dataclass
class Stories:
    """Each story is complete by itself, so they can be told in any order, and by several processes."""

    steward: workflow.User
    owners: tuple[workflow.User, workflow.User]
    announce: Announce

    @classmethod
    def begin(cls, home: Home, announce: Announce) -> "Stories":
        steward, finance, warehouse = (workflow.log_in_to_demo(home, email).user for email, _, _ in PEOPLE[:3])
        return cls(steward, (finance, warehouse), announce)

    def listed(self, today: date) -> Sequence[Callable[[], object]]:
        """The longest first, so that neither core finishes alone."""
        months = data.months_before(today, len(ORDER_FAULTS))
        return (
            partial(self._orders, months),
            partial(self._bank, months[-2:]),
            self._migration,
            partial(self._weekly, today),
            partial(self._trial_balance, months[-3:], today),
            partial(self._payouts, months[-PAYOUT_MONTHS:]),
            partial(self._foreign_sales, months[-1]),
            partial(self._invoices, months[-1]),
        )

    def _invoices(self, month: date) -> None:
        self._monthly(data.INVOICES, {month: data.invoices(month)}, agreed=False)

    def _orders(self, months: list[date]) -> None:
        tables = {month: data.orders(month, faults) for month, faults in zip(months, ORDER_FAULTS, strict=True)}
        *closed, _left_for_the_visitor = self._monthly(data.ORDERS, tables)
        for run_id in closed:
            self._sign_off(run_id, still_open=run_id == closed[-1])
        workflow.share(self.steward, closed[-1], with_rows=True)

    def _payouts(self, months: list[date]) -> None:
        *closed, half_signed = self._monthly(data.PAYOUTS, {month: data.payouts(month) for month in months})
        for run_id in closed:
            self._sign_off(run_id)
        self._sign(self.owners[0], half_signed)

    def _trial_balance(self, months: list[date], today: date) -> None:
        """Whenever the demo is started, it is late."""
        dues = (Due(days, working=True) for days in range(5, -1, -1))
        due = next(each for each in dues if each.day(today.replace(day=1) - timedelta(days=1)) < today)
        self._shaped(f"{books.TRIAL_BALANCE}due: {due}", books.trial_balance(months), months[-1])

    def _foreign_sales(self, month: date) -> None:
        run_id = self._shaped(books.FOREIGN_SALES, books.foreign_sales(month), month)
        workflow.attach(self.steward, run_id, "source_of_rates.txt", b"The central bank's daily reference rates.")
        self._sign_off(run_id)

    def _migration(self) -> None:
        self.announce("A migration of many tables, and a trace", migration.RUNS)
        admin = workflow.log_in_to_demo(self.steward.home, PEOPLE[-1][0]).user
        migration.build(admin, self.steward, self.owners)

    def _monthly(self, text: str, tables: dict[date, data.Tables], *, agreed: bool = True) -> list[str]:
        """Make a reconciliation and run each month of it. Returns the runs."""
        agreement = Agreement.from_yaml(text)
        files = {month: self._upload(agreement, f"{month:%Y-%m}", rows) for month, rows in tables.items()}
        version = self._agree(agreement, files[min(files)], agreed=agreed)
        return [self._run(version, f"{month:%B %Y}", data.month_after(month), ids) for month, ids in files.items()]

    def _shaped(self, text: str, files: books.Files, month: date) -> str:
        ids = {name: workflow.upload(self.steward, *file).id for name, file in files.items()}
        return self._run(self._agree(Agreement.from_yaml(text), ids), f"{month:%B %Y}", data.month_after(month), ids)

    def _bank(self, months: list[date]) -> None:
        """The first month is settled by hand and signed. In the second, its cheques clear."""
        agreement = Agreement.from_yaml(bank.BANK)
        first, second = (self._upload(agreement, f"{key:%Y-%m}", own) for key, own in bank.statements(months).items())
        version = self._agree(agreement, first)
        run_id = self._run(version, f"{months[0]:%B %Y}", months[1], first)
        matches = workflow.run(self.steward, run_id).result.matches
        workflow.confirm_matches(self.steward, run_id, matches.numbers([MatchState.SUGGESTED]), "As on the remittance.")
        source, target = ([row.line for row in matches.unmatched(side, "loan")] for side in SIDES)
        workflow.match_rows(self.steward, run_id, source, target, "The bank shows the interest on a line of its own.")
        run_id = self._run(version, f"{months[0]:%B %Y}, with the matches made by hand", months[1], first)
        self._sign_off(run_id, because="Cheques that were sent at the end of the month, and are not paid yet.")
        self._run(version, f"{months[1]:%B %Y}", data.month_after(months[1]), second)

    def _weekly(self, today: date) -> None:
        """The same table week after week, so that differences age and the work on them is carried forward."""
        agreement, weeks = Agreement.from_yaml(data.BALANCES), range(len(data.BALANCE_FAULTS))
        days = [today - timedelta(weeks=len(weeks) - 1 - week) for week in weeks]
        files = [self._upload(agreement, str(day), data.balances(week)) for week, day in enumerate(days)]
        version = self._agree(agreement, files[0])
        for day, ids in zip(days, files, strict=True):
            run_id = self._run(version, str(day), day, ids)
            for finding in workflow.run(self.steward, run_id).result.findings if day == days[0] else ():
                if finding.column:
                    reason = "Disputed invoices, which Dunning holds back until they are settled."
                    workflow.accept_finding(self.steward, run_id, finding.id, reason, until=today + timedelta(days=60))
                else:
                    workflow.assign_finding(self.steward, run_id, finding.id, data.WAREHOUSE, "Please trace these.")
                    workflow.link_ticket(self.steward, run_id, finding.id, "https://tickets.example.com/DATA-1")

    def _agree(self, agreement: Agreement, files: dict[InputName, str], *, agreed: bool = True) -> workflow.Version:
        version = workflow.save_agreement(self.steward, agreement, files=files)
        workflow.set_visibility(self.steward, version.reconciliation_id, everyone=True)
        for owner in self.owners if agreed else ():
            workflow.approve(owner, version.reconciliation_id, version.number, "These are the terms we discussed.")
        return version

    def _upload(self, agreement: Agreement, period: str, tables: data.Tables) -> dict[InputName, str]:
        names = (f"{agreement.path(side).stem}_{period}.csv" for side in SIDES)
        return {
            side: workflow.upload(self.steward, name, data.as_csv(rows)).id
            for side, name, rows in zip(SIDES, names, tables, strict=True)
        }

    def _run(self, version: workflow.Version, period: str, as_of: date, files: dict[InputName, str]) -> str:
        self.announce(f"{version.agreement.name}, {period}", 1)
        request = workflow.RunRequest(as_of=as_of)
        run_id = workflow.start_run(self.steward, version.reconciliation_id, files, request).id
        workflow.run_queued(self.steward.home)
        # The other process may have taken it from the queue.
        while (run := workflow.run_summary(self.steward, run_id, wait=1)).active:
            pass
        if run.error:
            raise workflow.Refused(f"The demo could not be filled. {run.error}")
        return run_id

    def _sign_off(self, run_id: str, *, still_open: bool = False, because: str | None = None) -> None:
        run = workflow.run(self.steward, run_id)
        for finding in run.result.findings:
            if reason := because or ACCEPTED_BECAUSE.get(finding.cause):
                workflow.accept_finding(self.steward, run_id, finding.id, reason)
            elif still_open:
                workflow.assign_finding(
                    self.steward, run_id, finding.id, data.WAREHOUSE, "Please trace these in the load."
                )
            else:
                workflow.accept_finding(
                    self.steward, run_id, finding.id, "Traced to the nightly load, and reloaded since."
                )
        if unchecked := run.review.not_checked_to_accept:
            workflow.accept_not_checked(self.steward, run_id, unchecked, "As agreed, and of no weight for the close.")
        for owner in self.owners:
            self._sign(owner, run_id)

    @staticmethod
    def _sign(owner: workflow.User, run_id: str) -> None:
        workflow.sign_off(owner, run_id, seen=workflow.run(owner, run_id).digest)
