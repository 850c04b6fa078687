"""`pytest --quick` leaves out the tests that need a server or a browser, and those that are marked `slow`."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=__doc__)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts other processes, or repeats a check on many or large inputs")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    """Here and not when tests are collected, since many ask for their server only once they know the engine."""
    if request.config.getoption("quick") and fixturedef.argname.endswith(("_server", "browser")):
        pytest.skip("needs a server or a browser")
