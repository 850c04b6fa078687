"""What is particular to a session on MySQL or MariaDB: logins, warnings, and what the catalog hides."""

from contextlib import contextmanager

import pytest

from recon_core.errors import SourceError
from recon_core.sources.databases import Connection, RemoteTable
from tests.support.servers import HOST, PASSWORD, USER

only_mysql = pytest.mark.parametrize("db", ["mysql"], indirect=True)


@pytest.fixture(params=["mysql", "mariadb"])
def db(request, database):
    return database(request.param)


def new_user(db, clause=""):
    """The URL of a user whose password the server has not cached yet."""
    user = db.new_name("user")
    db.execute(f"CREATE USER {user}@'{HOST}' IDENTIFIED WITH caching_sha2_password BY '{PASSWORD}' {clause}")
    db.execute(f"GRANT SELECT ON first_table TO {user}@'{HOST}'")
    return db.url.replace(f"//{USER}:", f"//{user}:")


def encrypted(url):
    with Connection("billing", url).open() as session:
        return bool(session.fetch("SHOW SESSION STATUS LIKE 'Ssl_cipher'", "test")[0][1])


@contextmanager
def server_default(db, name, value):
    db.execute(f"SET GLOBAL {name} = {value}")
    try:
        yield
    finally:
        db.execute(f"SET GLOBAL {name} = DEFAULT")


def test_each_server_is_what_the_tests_take_it_for(db):
    ((version,),) = db.execute("SELECT VERSION()")
    assert ("MariaDB" in version) == (db.engine == "mariadb")
    with db.connection.open() as session:
        assert session.check().startswith(f"Connected to {type(db).__name__} {version.split('-')[0]}.")


def test_the_tests_log_in_with_nothing_but_select_on_tables(db):
    with db.connection.open() as session:
        grants = [grant for (grant,) in session.fetch("SHOW GRANTS", "test")]
    assert grants[0].startswith("GRANT USAGE ON *.* ")
    assert {grant.partition("`.`")[0] for grant in grants[1:]} == {"GRANT SELECT ON `recon"}


@only_mysql
def test_a_first_login_with_and_without_encryption(db):
    assert encrypted(new_user(db))
    assert not encrypted(f"{new_user(db)}?ssl_disabled=true")
    assert encrypted(new_user(db, "REQUIRE SSL"))
    refusal = pytest.raises(SourceError, match="could not be encrypted")
    with server_default(db, "require_secure_transport", "ON"), refusal:
        encrypted(f"{new_user(db)}?ssl_disabled=true")


@only_mysql
def test_a_certificate_authority_is_checked(db):
    url, ((folder,),) = new_user(db), db.execute("SELECT @@datadir")
    assert encrypted(f"{url}?ssl_ca={folder}ca.pem")
    assert encrypted(f"{url}?ssl_ca={folder}client-cert.pem&ssl_verify_cert=false")
    # One that did not sign the server's certificate, no file, no certificate, and a certificate for another host.
    for wrong in ("client-cert.pem", "absent.pem", "auto.cnf", "ca.pem&ssl_verify_identity=true"):
        with pytest.raises(SourceError, match=r"could not be encrypted as it must be \(.+\)\. Ask an admin"):
            encrypted(f"{url}?ssl_ca={folder}{wrong}")


def test_the_servers_own_sql_mode_does_not_count(db):
    name = db.load("modes", {"v": "char(5)"}, [("a\\",)])
    mode = "'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'"
    with server_default(db, "sql_mode", mode), db.connection.open() as session:
        relation, literal = session.table(name), session.dialect.text_literal("a\\")
        text = session.dialect.canonical(relation.columns[0], "v")
        assert session.fetch(f"SELECT {text}, {text} = {literal} FROM {relation.sql}", "test") == [("a\\", 1)]


def test_text_that_outgrew_its_packet_never_passes_as_null(db):
    with db.connection.open() as session:
        half = "REPEAT('x', @@max_allowed_packet DIV 2 + 1)"
        with pytest.raises(SourceError, match="max_allowed_packet"):
            session.fetch(f"SELECT {session.dialect.hash60(session.dialect.concat([half, half]))}", "test")


@only_mysql
def test_warnings_that_the_server_does_not_list_are_not_taken_for_harmless(db):
    outdated = "SELECT BINARY 'a' = 'a'"
    with db.connection.open() as session:
        assert session.fetch(outdated, "test") == [(1,)]
    refusal = pytest.raises(SourceError, match="listed only 1 of them")
    with server_default(db, "max_error_count", 1), db.connection.open() as session, refusal:
        session.fetch(f"{outdated}, CAST('x' AS SIGNED)", "test")


def test_a_query_is_described_without_being_run(db):
    name = db.load("lines", {"v": "text"}, [(str(at),) for at in range(1000)])
    with db.connection.open() as session:
        reads = "SHOW SESSION STATUS LIKE 'Handler_read_rnd_next'"
        before = int(session.fetch(reads, "test")[0][1])
        session.describe(RemoteTable(f"(SELECT v, COUNT(*) AS n FROM {name} GROUP BY v) q", "q", []), ["v", "n"])
        assert int(session.fetch(reads, "test")[0][1]) - before < 1000


def test_a_long_group_concat_is_whole(db):
    name = db.load("lines", {"v": "text"}, [("x" * 1000,)] * 2000)
    with db.connection.open() as session:
        assert session.fetch(f"SELECT LENGTH(GROUP_CONCAT(v SEPARATOR '')) FROM {name}", "test") == [(2_000_000,)]


def test_arithmetic_does_not_cut_a_text_column_short(db):
    name = db.load("amounts", {"v": "text"}, [("1,200.50",)])
    with db.connection.open() as session:
        operand = session.dialect.operand(session.table(name).columns[0])
        with pytest.raises(SourceError, match=r"1,200\.50"):
            session.fetch(f"SELECT {operand} * 1 FROM {name}", "test")


def test_a_table_without_snapshots_is_not_steady_even_behind_a_view(db):
    name, view = db.new_name("isam"), db.new_name("view")
    db.execute(f"CREATE TABLE {name} (id INT) ENGINE = MyISAM")
    with db.connection.open() as session:
        steady = [session.table(name).steady, session.query(f"SELECT id FROM {name}").steady]
    db.execute(f"CREATE VIEW {view} AS SELECT id FROM {name}")
    db.execute(f"REVOKE SELECT ON {name} FROM reader@'{HOST}'")
    with db.connection.open() as session:
        steady += [session.table(view).steady, session.query(f"SELECT id FROM {view}").steady]
    db.execute(f"DROP TABLE {name}")
    with db.connection.open() as session:  # the broken view, of which the catalog warns, is in nobody's way
        assert view in [each.table for each in session.tables()]
    db.execute(f"DROP VIEW {view}")
    with db.connection.open() as session:
        steady.append(session.query("SELECT id FROM first_table").steady)
    assert steady == [False, False, False, False, True]


@only_mysql
def test_the_key_that_mysql_adds_by_itself_is_neither_a_key_nor_a_column(db):
    db.execute("SET sql_generate_invisible_primary_key = ON")
    name = db.load("keyless", {"v": "int"}, [])
    db.execute("SET sql_generate_invisible_primary_key = OFF")
    with db.connection.open() as session:
        relation = session.table(name)
    assert (relation.primary_key, [column.name for column in relation.columns]) == ((), ["v"])
