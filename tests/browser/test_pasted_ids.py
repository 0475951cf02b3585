import pytest
from playwright.sync_api import expect


@pytest.fixture
def paste(user, folders):
    user.load(folders["bpe"])
    user.page.get_by_text("Import").click()
    user.click("Paste ids")
    return lambda text: user.write(str(text), "#ids-input")


def cells(user, look="token"):
    return user.page.locator(f"#tokens .{look}").all_text_contents()


def test_ids_are_shown_as_they_were_given(user, paste, tiny_bpe):
    letters = [tiny_bpe.engine.token_id(letter) for letter in "the"]
    character = tiny_bpe.encode("中").ids.tolist()
    paste([-100, *letters, 99999, *character, character[0]])
    assert cells(user) == ["-100", "t", "h", "e", "99999", "<E4>", "<B8>", "<AD>", "<E4>"]
    marks = ["ignored", "unusual-cut", "outside-vocabulary", "incomplete-character"]
    assert [cells(user, mark) for mark in marks] == [["-100"], ["t", "h", "e"], ["99999"], ["<E4>"]]
    expect(user.page.get_by_role("alert")).to_contain_text("no token with id 99999")
    user.page.locator("#tokens .token").nth(7).hover()
    expect(user.page.locator(".token-details")).to_contain_text("a client receives 中")
    user.click("Table")
    expect(user.page.locator("#tokens .cells .line > :nth-child(5)")).to_have_text(
        [*["", "t", "h", "e", "", "", ""], "中", "�"]
    )


def test_a_batch_is_shown_as_rows_and_several_lists_are_a_question(user, paste, tiny_bpe):
    the, fox = tiny_bpe.encode("the fox").ids.tolist()
    paste(f'{{"input_ids": [{the}]}}\n{{"input_ids": [[{the}], [{fox}, {fox}]]}}')
    assert cells(user) == []
    user.page.get_by_label("There are 2 lists of ids").select_option(index=2)
    expect(user.page.locator("#tokens .cells > *")).to_have_text(["Row 0", "the", "Row 1", " fox", " fox"])
    paste(f"app[812]: {the} {fox}")
    expect(user.page.get_by_text(f"Read the list on line 1 (2 ids: {the}, {fox}).")).to_be_visible()


def test_a_long_text_is_all_there_and_can_become_the_text(user, paste, tiny_bpe):
    text = " fox" * 25_000 + " the"
    paste(tiny_bpe.encode(text).ids.tolist())
    assert user.page.text_content("#decoded") == text[:100_000]
    user.click("Next")
    assert user.page.text_content("#decoded") == " the"
    user.click("Use as the text")
    assert user.text() == text
