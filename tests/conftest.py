import sys
from contextlib import ExitStack

import pytest

from harness.browser import Console, start_browser
from harness.environment import forget_proxies
from harness.readers import start_sail

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def refuse_other_hosts(event, arguments):
    """Stops a Python client before it so much as looks up a name."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOOPBACK:
        raise RuntimeError(f"tests reach loopback only, not {host}")


def pytest_configure():
    forget_proxies()
    sys.addaudithook(refuse_other_hosts)


@pytest.fixture(scope="session")
def sail():
    with start_sail() as reader:
        yield reader


# Not for the session: Playwright keeps an event loop running, which other tests should not meet.
@pytest.fixture(scope="module")
def browser():
    with start_browser() as browser:
        yield browser


@pytest.fixture
def console(browser, stack):
    """A fresh browser profile, closed before the servers in `stack`. An error in it fails."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        console = Console(context.new_page())
        yield console
        assert console.errors == []


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack
