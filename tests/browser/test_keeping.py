"""The user's work survives a link, a reload, an ended session and a restart."""

import math
import time

from playwright.sync_api import expect

from explorer.manager import Manager
from explorer.ui.app import launch
from explorer.ui.framework import share
from tests.support.browser import Visitor, free_port


def test_a_link_restores_the_tokenizer_text_and_options(visit):
    author = visit()
    author.load("mistral-v1")
    author.write("a 🦊\r\n<s> #&%")
    author.click("Options")
    author.page.get_by_label("Add special tokens").uncheck()
    author.click("Ids")
    author.click("Share")
    reader = visit(author.clipboard())
    assert (reader.text(), reader.count()) == ("a 🦊\r\n<s> #&%", author.count())
    assert reader.page.inner_text("#tokens") == author.page.inner_text("#tokens")
    assert reader.page.input_value("#tokenizer-input") == "mistral-v1"


def test_a_link_opens_on_its_tab(visit, server):
    reader = visit(f"{server.url}#{share.pack({'tab': 'compare', 'fields': {'text': 'linked words'}})}")
    expect(reader.page.locator("[data-panel=compare] .tokens").first).to_contain_text("linked words")


def test_a_link_opens_no_local_path_until_the_user_agrees(visit, server, folders):
    state = {"tab": "explore", "fields": {"tokenizer": str(folders["wordpiece"]), "text": "the foxes"}}
    reader = visit(f"{server.url}#{share.pack(state)}")
    reader.page.reload()
    reader.ready()
    assert reader.page.input_value("#tokenizer-input") == "mistral-tekken"
    reader.click("Open it")
    assert reader.count() == 5


def test_a_damaged_link_says_so(visit, server):
    reader = visit(f"{server.url}#{share.pack({'fields': {'text': 'abc'}})[:-6]}")
    expect(reader.page.get_by_role("alert")).to_contain_text("damaged")


def test_a_reload_keeps_an_upload_and_a_text_too_large_for_the_browser(user, folders):
    user.upload(user.page.get_by_label("Open file"), *folders["bpe"].iterdir())
    user.write(" the fox" * 20 + "\n" * 6_000_000)
    user.page.reload()
    user.ready()
    assert user.count() == 6_000_040


def test_an_upload_outlasts_a_visit_to_another_page(user, server, folders):
    user.upload(user.page.get_by_label("Open file"), *folders["wordpiece"].iterdir())
    user.write("the foxes")
    session = max(server.manager.sessions.values(), key=lambda each: each.seen_at)
    user.page.goto(f"{server.url}robots.txt")
    server.manager.leave(session.id)
    server.manager.close_ended(time.monotonic() + 600)
    user.page.go_back()
    user.ready()
    assert (user.count(), user.page.get_by_role("alert").count()) == (5, 0)


def test_an_ended_session_comes_back_with_the_text(user, server, folders):
    user.load(folders["wordpiece"])
    user.write("the " * 400)
    server.manager.close_ended(math.inf)
    user.page.keyboard.type("fox")
    user.settle()
    assert user.count() == 403


def test_the_page_outlives_a_restart(browser):
    port = free_port()
    first = launch(Manager(), host="127.0.0.1", port=port)
    user = Visitor(browser, first.url)
    user.write("one")
    first.close()
    user.page.keyboard.type(" two")
    expect(user.page.get_by_role("alert")).to_contain_text("can't be reached")
    second = launch(Manager(), host="127.0.0.1", port=port)
    try:
        user.settle()
        assert (user.text(), user.count(), user.page.get_by_role("alert").count()) == ("one two", 3, 0)
    finally:
        user.context.close()
        second.close()


def test_job_a_link_shows_why_strawberry_is_miscounted(visit):
    author = visit()
    author.click("Strawberry")
    author.page.locator("#tokens .token", has_text="berry").first.click()
    author.click("Why these tokens?")
    author.click("Share")
    reader = visit(author.clipboard())
    expect(reader.page.locator("#tokens .selected")).to_have_text("berry")
    expect(reader.page.locator("#why")).to_contain_text("·strawberry")
    expect(reader.page.locator("#why .tree").first).to_contain_text("rank")
