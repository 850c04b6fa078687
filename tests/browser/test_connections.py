import re
from decimal import Decimal

from playwright.sync_api import expect

from recon_core import workflow
from tests.support import connections as support
from tests.support import servers
from tests.support.browser import settled

COLUMNS = {"order_id": "int", "customer": "text", "amount": "decimal(12,2)"}
ORDERS = [(number, f"Customer {number % 7}", Decimal(number) + Decimal("0.25")) for number in range(1, 201)]


def pick(page, place, label, option):
    place.get_by_role("combobox", name=label).click()
    page.keyboard.type(option)
    page.get_by_role("option", name=re.compile(re.escape(option), re.IGNORECASE)).first.click()
    settled(page)


def choose_table(page, side, connection, table):
    page.locator(f".st-key-origin_{side}").get_by_text(connection).first.click()
    pick(page, page.locator(f"[class*=st-key-{side}-{connection}-table]"), "Table or view", table)
    page.locator(f".st-key-use_{side} button").click()
    expect(page.locator(f".st-key-replace_{side}")).to_be_visible()
    settled(page)


def add_connection(page, name, database, engine_label, answer):
    page.get_by_role("button", name="Add a connection").click()
    page.get_by_label("Name", exact=True).fill(name)
    pick(page, page, "Kind", engine_label)
    values = support.entry_for(database).values
    for field in ("host", "port", "database", "user", "password"):
        page.get_by_role("textbox", name=field).fill(values[field])
        page.keyboard.press("Tab")
    page.get_by_text("Everyone who can log in").click()
    settled(page).get_by_role("button", name="Test it").click()
    expect(page.get_by_text(answer)).to_be_visible()
    settled(page).get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("is saved")).to_be_visible()
    assert servers.PASSWORD not in settled(page).content()


def try_it(page, steward):
    """Opens the SQL that was sent, and gives the result."""
    page.get_by_role("button", name="Try it").click()
    page.get_by_role("tab", name="Scope").click()
    settled(page).get_by_text("SQL sent").click()
    return workflow.run(steward, workflow.history(steward).runs[0].id).result


def test_a_connection_is_added_and_postgresql_is_reconciled_with_snowflake(site, visit, database):
    postgresql, snowflake = database("postgresql"), database("snowflake")
    source = postgresql.load("orders", COLUMNS, ORDERS, primary_key=["order_id"])
    target = snowflake.load("orders", COLUMNS, [*ORDERS[:-2], (199, "Customer 3", Decimal("199.52"))])
    support.add(site.team, "warehouse", support.entry_for(snowflake))

    add_connection(
        visit(site.team.admin, "/connections"), "billing", postgresql, "PostgreSQL", "Connected to PostgreSQL"
    )

    page = visit(site.team.steward, "/new")
    choose_table(page, "source", "billing", source)
    choose_table(page, "target", "warehouse", target)
    result = try_it(page, site.team.steward)
    assert (result.counts.equal, result.counts.changed, result.counts.only_in_source) == (198, 1, 1)
    expect(page.get_by_text(result.transfer.reason)).to_contain_text(result.strategy)
    moved = f"{result.transfer.data_rows:,} rows of the tables, {result.transfer.bytes:,} bytes"
    expect(page.get_by_text(moved)).to_be_visible()
    for table in (source, target.upper()):
        expect(page.locator("code.language-sql", has_text=table).last).to_be_visible()
    assert servers.PASSWORD not in page.content() + site.team.home.path.with_suffix(".log").read_text()


def test_two_mysql_tables_are_reconciled_by_a_user_who_may_only_select(site, visit, database):
    mysql = database("mysql")
    source = mysql.load("orders", COLUMNS, ORDERS, primary_key=["order_id"])
    target = mysql.load("ledger", COLUMNS, [*ORDERS[:-2], (199, "Customer 3", Decimal("199.52"))])
    add_connection(visit(site.team.admin, "/connections"), "shop", mysql, "MySQL", "Connected to MySQL")

    page = visit(site.team.steward, "/new")
    choose_table(page, "source", "shop", source)
    choose_table(page, "target", "shop", target)
    result = try_it(page, site.team.steward)
    assert (result.counts.equal, result.counts.changed, result.counts.only_in_source) == (198, 1, 1)
    assert (result.verdict, result.strategy, result.transfer.data_rows) == ("different", "join", 3)
    expect(page.locator("code.language-sql", has_text=target).last).to_be_visible()
    assert servers.PASSWORD not in page.content() + site.team.home.path.with_suffix(".log").read_text()
