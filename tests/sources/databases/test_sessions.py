"""The catalog, the point in time, and that nothing can be written."""

import json
from datetime import date
from urllib.request import urlopen

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from sqlalchemy.dialects import registry

from recon_core import duck
from recon_core.errors import SourceError
from recon_core.sources.databases import Connection


def count(session, relation):
    return session.fetch(f"SELECT COUNT(*) FROM {relation.sql}", "Count")[0][0]


def test_finds_a_table_in_any_case_and_describes_it(db):
    name = db.load("orders", {"line": "int", "order": "int", "Note": "text"}, [(1, 2, "a")], ("order", "line"))
    with db.connection.open() as session:
        relation = session.table(name.title())
        assert [(column.name, column.kind) for column in relation.columns] == [
            ("line", "number"),
            ("order", "number"),
            ("Note", "text"),
        ]
        assert relation.primary_key == ("order", "line")
        assert relation.steady
        assert relation.estimated_rows in (None, 0, 1)
        (listed,) = session.tables(search=name[2:].upper())
        assert (listed.name, listed.view) == (relation.name, False)
        assert session.table(listed.name) == relation
        assert any(listed in session.tables(schema) for schema in session.schemas())
        line, note = map(session.dialect.quote, ("line", "Note"))
        kinds = [column.kind for column in session.describe(relation, [line, f"LOWER({note})"])]
        assert kinds == ["number", "text"]
        assert count(session, relation) == 1
        assert (session.statements[-1].purpose, session.statements[-1].rows) == ("Count", 1)
        assert session.check().startswith("Connected to ")
        with pytest.raises(SourceError, match=rf"(?i)sees no table or view called `{name}x`\. Did you mean `{name}`"):
            session.table(f"{name}x")
        with pytest.raises(SourceError, match="sees no schema called `nowhere`"):
            session.table(f"nowhere.{name}")


def test_views_and_queries(db):
    table = db.table_sql(name := db.load("base", {"id": "int"}, [(1,), (2,)]))
    view = f"{name}_view"
    db.execute(f"CREATE VIEW {db.table_sql(view)} AS SELECT * FROM {table}")
    with db.connection.open() as session:
        relations = [session.table(view), session.query(f"SELECT {db.quote('id')} FROM {table}")]
        assert [count(session, relation) for relation in relations] == [2, 2]
        assert {relation.steady for relation in relations} == {db.engine in ("postgresql", "duckdb", "sqlite")}
        assert [session.describe(relation, [db.quote("id")])[0].kind for relation in relations] == ["number"] * 2
        assert [each.view for each in session.tables(search=view)] == [True]
    db.execute(f"DROP VIEW {db.table_sql(view)}")


@pytest.mark.parametrize("db", ["postgresql", "mysql", "mariadb", "duckdb", "sqlite", "snowflake"], indirect=True)
def test_any_name_works(db):
    awkward = ["select", 'a"b', "c`d", "50% e.f", "g'h"]
    name = db.load("Odd. Name", dict.fromkeys(awkward, "int"), [range(5)])
    with db.connection.open() as session:
        relation = session.table(session.tables(search=name)[0].name)
        assert [column.name for column in relation.columns] == awkward
        selected = ", ".join(map(session.dialect.quote, awkward))
        assert session.fetch(f"SELECT {selected} FROM {relation.sql}", "test") == [(0, 1, 2, 3, 4)]


def test_names_that_differ_only_in_case(database):
    db = database("postgresql")
    name = db.new_name("twin")
    for spelling in (name.upper(), name.title()):
        db.execute(f'CREATE TABLE "{spelling}" (id int)')
    with db.connection.open() as session:
        assert session.table(f'recon.public."{name.title()}"').name == f'public."{name.title()}"'
        with pytest.raises(SourceError, match="could mean"):
            session.table(name)
        with pytest.raises(SourceError, match="two columns called `a`"):
            session.query("SELECT 1 AS a, 2 AS a")


@pytest.mark.parametrize("db", ["postgresql", "mysql", "mariadb", "sqlite"], indirect=True)
def test_sees_one_point_in_time_even_after_a_fault(db):
    if db.engine == "sqlite":
        db.execute("PRAGMA journal_mode = WAL")
    name = db.load("moving", {"id": "int"}, [(1,)])
    with db.connection.open() as session:
        db.execute(f"INSERT INTO {name} VALUES (2)")
        with pytest.raises(SourceError):
            session.fetch("SELECT nothing_of_the_kind", "test")
        assert count(session, session.table(name)) == 1
    with db.connection.open() as session:
        assert count(session, session.table(name)) == 2


def test_refuses_writes(db, tmp_path):
    table = db.table_sql(name := db.load("kept", {"id": "int"}, [(1,)]))
    writes = [
        f"INSERT INTO {table} VALUES (2)", f"DELETE FROM {table} WHERE true", f"DROP TABLE {table}",
        f"CREATE TABLE {db.table_sql(name + '_new')} AS SELECT 1 AS id", f"SELECT 1; DELETE FROM {table} WHERE true",
        f"WITH gone AS (DELETE FROM {table} RETURNING 1) SELECT * FROM gone",
    ]  # fmt: skip
    writes += {
        "duckdb": [f"COPY {table} TO '{tmp_path}/out.csv'"],
        "sqlite": [f"VACUUM INTO '{tmp_path}/out.db'", f"ATTACH '{tmp_path}/new.db' AS new"],
    }.get(db.engine, [])
    with Connection("owner", db.url).open() as session:  # a user whom the database itself would allow to write
        with pytest.raises(SourceError, match="was asked to write, and refused"):
            session.fetch(writes[0], "test")
        for sql in writes:
            with pytest.raises(SourceError):
                session.fetch(sql, "test")
    assert [tuple(row) for row in db.execute(f"SELECT * FROM {table}")] == [(1,)]
    assert not list(tmp_path.iterdir())


def test_sqlite_literals(database):
    with database("sqlite").connection.open() as session:
        texts = ["it's", "\\", "a\0b"]
        assert session.fetch(f"SELECT {', '.join(map(session.dialect.text_literal, texts))}", "test") == [tuple(texts)]
        assert not session.dialect.pushes_down
        with pytest.raises(SourceError, match="no such column"):
            session.fetch(f"SELECT {session.dialect.quote('absent')}", "test")


def test_a_file_that_is_absent_or_no_database(tmp_path):
    (tmp_path / "text.db").write_text("not a database, though long enough to hold a header" * 5)
    with pytest.raises(SourceError, match="not a database"):
        Connection("notes", f"sqlite:///{tmp_path}/text.db").open()
    for engine in ("sqlite", "duckdb"):
        with pytest.raises(SourceError, match="is not a file"):
            Connection("gone", f"{engine}:///{tmp_path}/absent.db").open()
    assert not (tmp_path / "absent.db").exists()


def test_any_other_url_is_copied(database):
    """SQLAlchemy's PostgreSQL driver under another name stands for an engine that Recon does not know."""
    registry.register("unknown", "sqlalchemy.dialects.postgresql.psycopg", "dialect")
    db = database("postgresql")
    columns = {"id": "int", "50%": "wide decimal", "code": "char(4)", "day": "date", "raw": "bytes", "ok": "bool"}
    name = db.load("elsewhere", columns, [(1, "1." + "0" * 40 + "1", "a", date(1, 1, 1), b"\0", True)], ("id",))
    local = duck.connect()
    with Connection("other", db.url.replace("postgresql", "unknown")).open() as session:
        relation, dialect = session.table(name.upper()), session.dialect
        assert (relation.primary_key, relation.steady, dialect.pushes_down) == (("id",), False, False)
        landed = session.fetch_into(
            local, "t", [(dialect.quote(each.name), each) for each in relation.columns], f"FROM {relation.sql}", "test"
        )
        assert [column.kind for column in landed] == ["number", "number", "text", "text", "bytes", "text"]
        assert local.execute("FROM t").fetchall() == [("1", "1." + "0" * 40 + "1", "a", "0001-01-01", b"\0", "true")]
        assert [column.name for column in session.query(f"SELECT id FROM {name}").columns] == ["id"]
        text = "it's 100% \\"
        assert session.fetch(dialect.limit(f"SELECT {dialect.text_literal(text)}", 1), "test") == [(text,)]
        for sql in (f"DELETE FROM {name}", "SELECT absent"):
            with pytest.raises(SourceError):
                session.fetch(sql, "test")
        assert session.fetch("SELECT current_setting('transaction_read_only')", "test") == [("on",)]
    with pytest.raises(SourceError, match="needs a driver that is not installed"):
        Connection("other", "nosuchengine://127.0.0.1/db").open()


def last_login(server):
    with urlopen(f"http://127.0.0.1:{server.port}/logins") as answer:
        return json.load(answer)[-1]


def test_snowflake_is_told_the_role_the_tag_and_the_limit(snowflake_server):
    url = f"{snowflake_server.url}&role=READER&warehouse=SMALL&query_tag=finance&statement_timeout=90"
    Connection("warehouse", url).open(tag="run 7").close()
    login = last_login(snowflake_server)
    assert (login["QUERY"]["roleName"], login["QUERY"]["warehouse"]) == ("READER", "SMALL")
    sent = {
        name: str(login["SESSION_PARAMETERS"][name])
        for name in ("QUERY_TAG", "STATEMENT_TIMEOUT_IN_SECONDS", "TIMEZONE")
    }
    assert sent == {"QUERY_TAG": "finance run 7", "STATEMENT_TIMEOUT_IN_SECONDS": "90", "TIMEZONE": "UTC"}


def test_snowflake_key_pair_token_and_browser(snowflake_server):
    locked = serialization.BestAvailableEncryption(b"open sesame")
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked
    )
    ways = {
        "SNOWFLAKE_JWT": {"private_key": key.decode(), "private_key_passphrase": "open sesame"},
        "PROGRAMMATIC_ACCESS_TOKEN": {"token": "a-token"},
    }
    for authenticator, secrets in ways.items():
        Connection("warehouse", snowflake_server.url, secrets).open().close()
        login = last_login(snowflake_server)
        assert (login["AUTHENTICATOR"], "PASSWORD" in login) == (authenticator, False)
    with pytest.raises(SourceError, match="refused the login"):
        Connection(
            "warehouse", snowflake_server.url, {"private_key": key.decode(), "private_key_passphrase": "wrong"}
        ).open()
    with pytest.raises(SourceError, match="only from the command line"):
        Connection("warehouse", f"{snowflake_server.url}&auth=browser").open()


def test_bigquery_labels_estimates_and_one_cap_for_the_session(database):
    db = database("bigquery")
    if not db.emulated:
        pytest.skip("counts on the emulator's fixed bill")
    name, each = db.load("billed", {"id": "int"}, [(1,)]), 10 * 1024**2
    with Connection("warehouse", f"{db.url}&maximum_bytes_billed={2 * each}&labels=Team:Finance").open(
        "Run 7"
    ) as session:
        relation = session.table(name)
        assert session.estimate(f"SELECT id FROM {relation.sql}") == each
        assert [count(session, relation), count(session, relation)] == [1, 1]
        with pytest.raises(SourceError, match="would bill more bytes than its cap allows"):
            count(session, relation)
    assert next(iter(db.client.list_jobs())).labels == {"team": "finance", "recon": "run_7"}


def test_a_bigquery_table_that_requires_a_partition_filter(database):
    db = database("bigquery")
    table = db.table_sql(name := db.new_name("parted"))
    db.execute(f"CREATE TABLE {table} (id INT64, day DATE) PARTITION BY day OPTIONS (require_partition_filter = true)")
    with db.connection.open() as session:
        relation = session.table(table)
        assert (relation.partition_column, relation.needs_partition_filter, relation.steady) == ("day", True, True)
        assert relation.name.endswith(name)
        assert [column.native for column in session.describe(relation, ["id / 2"])] == ["FLOAT64"]
        with pytest.raises(SourceError, match="partition elimination"):
            count(session, relation)


@pytest.mark.parametrize(("on_the_server", "in_a_session"), [(1_000, "20000"), (50_000, "50000")])
def test_postgresql_starts_workers_only_for_large_work(database, on_the_server, in_a_session):
    url = database("postgresql").url
    with Connection("tuned", f"{url}?options=-c%20parallel_setup_cost%3D{on_the_server}").open() as session:
        assert session.fetch("SELECT current_setting('parallel_setup_cost')", "test") == [(in_a_session,)]
