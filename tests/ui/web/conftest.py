"""A page in Chromium."""

import re

import pytest

from tests.support.product import PATIENCE_S
from tests.support.web_client import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def page(browser):
    """It fails the test if it throws, breaks its policy, or asks anything of another host."""
    faults = []

    def logged(message):
        if re.search("Content Security Policy|Trusted", message.text):
            faults.append(message.text)

    def requested(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            faults.append(request.url)

    with browser.new_context(viewport={"width": 1100, "height": 700}) as context:
        opened = context.new_page()
        opened.set_default_timeout(PATIENCE_S * 1000)
        opened.on("pageerror", faults.append)
        opened.on("console", logged)
        opened.on("request", requested)
        yield opened
    assert not faults
