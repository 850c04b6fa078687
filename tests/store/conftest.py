from tests.support.stores import home  # noqa: F401
