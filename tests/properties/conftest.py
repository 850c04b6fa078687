from tests.pages.conftest import open_page, team, template_team  # noqa: F401
