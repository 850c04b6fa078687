from tests.support.stores import home, postgres_server  # noqa: F401
