"""Headless Chromium, and the console as a user finds things in it: by role and by name."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, ConsoleMessage, Locator, Page, expect, sync_playwright

#: Only a test that is failing waits this long.
PATIENCE_MS = 15_000

_LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def chromium() -> str:
    path = shutil.which(os.environ.get("DOWNPOUR_CHROMIUM") or "chromium")
    if not path:
        raise RuntimeError("Chromium must be on PATH or in DOWNPOUR_CHROMIUM; see docs/testing.md")
    return path


@contextmanager
def start_browser() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium(), args=_LOOPBACK_ONLY) as browser,
    ):
        yield browser


class Console:
    def __init__(self, page: Page) -> None:
        self.page = page
        #: Uncaught exceptions and logged errors, which is where a breach of the CSP shows.
        self.errors: list[str] = []
        #: The browser also logs each request that fails, and some tests mean one to.
        self.expected_failures: list[str] = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        page.on("console", self._log)

    def _log(self, message: ConsoleMessage) -> None:
        is_expected = message.text.startswith("Failed to load resource") and any(
            failure in message.text for failure in self.expected_failures
        )
        if message.type == "error" and not is_expected:
            self.errors.append(f"{message.text} at {message.location['url']}")

    @property
    def dialog(self) -> Locator:
        return self.page.get_by_role("dialog")

    def button(self, name: str) -> Locator:
        return self._front().get_by_role("button", name=name, exact=True)

    def link(self, name: str) -> Locator:
        return self.page.get_by_role("link", name=name, exact=True)

    def box(self, label: str) -> Locator:
        return self.page.get_by_label(label, exact=True)

    def region(self, name: str) -> Locator:
        return self.page.get_by_role("region", name=name, exact=True)

    def row(self, name: str) -> Locator:
        header = self.page.get_by_role("rowheader", name=name, exact=True)
        return self._front().get_by_role("row").filter(has=header)

    def figure(self, name: str) -> Locator:
        """The value beside a term, such as "Rows"."""
        return self._front().locator(f'dt:text-is("{name}") + dd')

    @property
    def main(self) -> Locator:
        return self.page.get_by_role("main")

    def go(self, route: str) -> None:
        self.page.evaluate("route => { location.hash = route }", route)

    def add_rule(self, rule: str) -> None:
        self.box("New rule").fill(rule)
        self.button("Add rule").click()

    def rules(self) -> Locator:
        return self.region("Rules").get_by_role("listitem").locator("code")

    def save(self) -> None:
        if not self.dialog.is_visible():
            self.button("Review and save").click()
        self.button("Save").click()
        expect(self.dialog).to_be_hidden()
        expect(self.region("Unsaved changes")).to_be_hidden()

    def tab_to(self, target: Locator) -> None:
        """Presses Tab until `target` has focus, which must then be visible."""
        expect(target).to_be_visible()
        for _ in range(200):
            if target.evaluate("it => it === document.activeElement"):
                expect(target).not_to_have_css("outline-style", "none")
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    def _front(self) -> Locator:
        return self.dialog if self.dialog.is_visible() else self.page.locator("body")
