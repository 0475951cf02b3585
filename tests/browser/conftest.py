import os
from subprocess import CalledProcessError

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from explorer.manager import Manager
from explorer.ui.app import launch
from tests.support.browser import Visitor, free_port, start_chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        try:
            chromium = start_chromium(playwright)
        except (Error, CalledProcessError):
            if "CHROMIUM" in os.environ:
                raise
            pytest.skip("No Chromium is on PATH, and Playwright's own can't be fetched or started.")
        yield chromium


@pytest.fixture(scope="package")
def server():
    """The app in local mode, in this process, opening on the built-in tokenizer."""
    running = launch(Manager(), host="127.0.0.1", port=free_port())
    yield running
    running.close()


@pytest.fixture
def visit(browser, server):
    """Opens sessions. A test fails if any of them logs an error to the console."""
    visitors = []

    def open_session(url=None, **context):
        visitors.append(Visitor(browser, url or server.url, **context))
        return visitors[-1]

    yield open_session
    errors = [error for visitor in visitors for error in visitor.errors]
    for visitor in visitors:
        visitor.context.close()
    assert errors == []


@pytest.fixture
def user(visit):
    return visit()
