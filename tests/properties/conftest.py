from tests.pages.conftest import open_page, team  # noqa: F401
