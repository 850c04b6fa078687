"""Keeps an emulator's DuckDB from fetching extensions. Both launchers run in their own environments, not Recon's."""

import duckdb


def forbid_downloads(adapt=lambda connection: connection):
    connect = duckdb.connect

    def offline(database=":memory:", config=None, **options):
        settings = {name: value for name, value in (config or {}).items() if name != "TimeZone"}
        settings |= {"autoinstall_known_extensions": False, "custom_extension_repository": "/nonexistent"}
        connection = connect(database, config=settings, **options)
        connection.execute("SET GLOBAL TimeZone = 'UTC'")  # as a start-up setting it would look for the ICU extension
        return adapt(connection)

    duckdb.connect = offline
