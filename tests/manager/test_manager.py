import gc
import math
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import explorer
from explorer.analysis.extend import extend
from explorer.analysis.save.tokenizer_json import tokenizer_file
from explorer.core import limits
from explorer.core.backend.steps import replace_step, sequence
from explorer.manager import RELOAD_SECONDS, Manager
from explorer.manager.cache import TokenizerCache, memory_of
from explorer.manager.hosting import is_hosted
from explorer.manager.isolation import isolated
from explorer.manager.jobs import RUNNING
from explorer.manager.session import Own
from tests.support import tiny
from tests.support.spans import pieces


def test_two_requests_for_one_source_load_it_once(tiny_bpe):
    cache, calls, both = TokenizerCache(lambda _: None), [], threading.Barrier(2)

    def make():
        calls.append(time.sleep(0.2))
        return tiny_bpe

    def ask(_):
        both.wait()
        return cache.get("key", make)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(ask, range(2))) == [tiny_bpe, tiny_bpe]
    assert len(calls) == 1


def test_one_callers_cancelled_load_does_not_fail_another(tiny_bpe):
    cache, begun = TokenizerCache(lambda _: None), threading.Event()

    def cancelled():
        begun.set()
        time.sleep(0.2)
        raise explorer.ExplorerError("Cancelled.")

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(cache.get, "key", cancelled)
        begun.wait()
        assert cache.get("key", lambda: tiny_bpe) is tiny_bpe
    assert str(first.exception()) == "Cancelled."


def test_an_isolated_tokenizer_is_saved_with_all_its_steps(tmp_path):
    split = {"type": "Split", "pattern": {"Regex": "[0-9]"}, "behavior": "Isolated", "invert": False}
    chain = {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, tiny.METASPACE]}}
    original = explorer.load(tiny.write_folder(tmp_path, tiny.unigram() | chain))
    guarded = isolated(original)
    assert guarded is not original
    assert tokenizer_file(guarded) == tokenizer_file(original)


def test_an_isolated_tokenizer_knows_what_its_added_tokens_normalize_to(tmp_path):
    spec = tiny.wordpiece()
    spec["normalizer"] = sequence("normalizers", [spec["normalizer"], replace_step("q+", "q")])
    original = explorer.load(tiny.write_folder(tmp_path, spec))
    guarded = isolated(original)
    assert guarded is not original
    assert pieces(extend(guarded, ["Zürich"]), "ZURICH, zürich!") == ["ZURICH", ",", "zürich", "!"]
    with pytest.raises(explorer.ExplorerError, match="into nothing"):
        extend(guarded, ["\u200b"])


def test_the_cache_stays_within_its_bytes_and_sessions_let_go(folders, lower, tiny_bpe):
    lower("CACHE_MEMORY", int(2.5 * memory_of(tiny_bpe)))
    manager = Manager()
    session = manager.session(None)
    session.shared["first"] = manager.open(str(folders["bpe"]))
    first = weakref.ref(session.shared["first"].tokenizer)
    for name in ("wordpiece", "unigram"):
        manager.load(str(folders[name]))
    gc.collect()
    assert first() is None
    assert 0 < manager.cache.memory <= limits.CACHE_MEMORY.value


def test_own_tokenizers_are_never_evicted_and_so_can_fill_the_cache(lower, tiny_bpe):
    lower("CACHE_MEMORY", int(1.5 * memory_of(tiny_bpe)))
    manager = Manager()
    session = manager.session(None)
    manager.keep(session, "a", Own(tiny_bpe))
    with pytest.raises(explorer.ExplorerError, match="memory for loaded tokenizers"):
        manager.keep(session, "b", Own(tiny_bpe))


def test_a_closed_page_keeps_its_work_to_the_idle_limit_and_then_frees_it(folders):
    manager = Manager()
    session = manager.session(None)
    manager.keep(session, "mine", Own(explorer.load(folders["bpe"])))
    own = weakref.ref(session.own["mine"].tokenizer)
    (folder := session.upload_folder("batch")).mkdir()
    job = session.jobs["job"] = manager.jobs.start(None, lambda job: job.cancelled.wait(30))
    manager.leave(session.id)
    manager.leave(manager.session(None).id)
    manager.close_ended(time.monotonic() + RELOAD_SECONDS)
    assert folder.exists() and list(manager.sessions) == [session.id]
    manager.close_ended(time.monotonic() + limits.SESSION_IDLE.value)
    gc.collect()
    assert (own(), folder.parent.exists(), manager.cache.memory, manager.sessions) == (None, False, 0, {})
    assert job.finished.wait(20)


def test_the_server_picks_session_ids_and_bounds_their_number(lower):
    lower("SESSIONS", 3)
    manager = Manager()
    sessions = [manager.session("chosen-by-client") for _ in range(5)]
    assert list(manager.sessions) == [session.id for session in sessions[2:]]
    assert "chosen-by-client" not in manager.sessions
    manager.reserve_upload(sessions[2], 1)
    for _ in range(5):
        manager.session(None)
    assert sessions[2].id in manager.sessions


def test_texts_of_idle_sessions_make_room_for_an_active_one(lower):
    manager = Manager()
    idle, active = manager.session(None), manager.session(None)
    idle.fields, active.fields = {"text": "a" * 1000}, {"text": "b" * 1000}
    lower("SESSION_MEMORY", idle.memory + 1)
    manager.make_room(active)
    assert (idle.fields, active.fields) == ({}, {"text": "b" * 1000})
    active.fields["text"] *= 2
    with pytest.raises(explorer.ExplorerError, match="memory for all sessions"):
        manager.make_room(active)


def test_heavy_jobs_past_the_limit_are_refused_at_once(lower):
    lower("HEAVY_JOBS", 1)
    manager, started, release = Manager(), threading.Event(), threading.Event()
    first = manager.jobs.start(1, lambda _: (started.set(), release.wait(30)))
    started.wait(20)
    second = manager.jobs.start(2, lambda _: "ran")
    assert second.finished.wait(20) and "heavy jobs" in str(second.error)
    release.set()
    first.finished.wait(20)
    third = manager.jobs.start(3, lambda _: "ran")
    assert third.finished.wait(20) and third.result == "ran"
    manager.close_ended(math.inf)


def test_a_bug_is_logged_without_the_text_it_met(caplog):
    text = "my " + "secret"
    job = Manager().jobs.start(None, lambda _: int(text))
    job.finished.wait(20)
    assert "ValueError" in caplog.text and "secret" not in caplog.text + str(job.error)


@pytest.mark.parametrize(
    ("host", "share", "variable", "hosted"),
    [
        ("127.0.0.1", False, None, False),
        ("localhost", False, None, False),
        ("::1", False, None, False),
        ("0.0.0.0", False, None, True),
        ("", False, None, True),
        ("127.0.0.1", True, None, True),
        ("127.0.0.1", False, "SPACE_ID", True),
        ("127.0.0.1", False, "GRADIO_ROOT_PATH", True),
    ],
)
def test_hosted_mode_turns_itself_on(monkeypatch, host, share, variable, hosted):
    if variable:
        monkeypatch.setenv(variable, "x")
    assert is_hosted(host, share=share) is hosted


@pytest.mark.parametrize("limit", ["SESSIONS", "ALL_UPLOADS", "CACHE_MEMORY"])
def test_the_sessions_of_closed_pages_make_room_first(lower, tiny_bpe, limit):
    lower(limit, {"SESSIONS": 2, "ALL_UPLOADS": 25, "CACHE_MEMORY": int(2.5 * memory_of(tiny_bpe))}[limit])
    manager = Manager()

    def visitor():
        session = manager.session(None)
        manager.reserve_upload(session, 10)
        manager.keep(session, "mine", Own(tiny_bpe))
        return session.id

    still_open, closed = visitor(), visitor()
    manager.leave(closed)
    newest = visitor()
    assert list(manager.sessions) == [still_open, newest]


def test_long_jobs_hold_up_neither_loads_nor_short_work(folders):
    manager, running, release = Manager(), threading.Barrier(RUNNING + 1), threading.Event()

    def long(job):
        job.take_long_turn()
        running.wait(30)
        release.wait(60)

    jobs = [manager.jobs.start(number, long) for number in range(RUNNING)]
    running.wait(30)
    waiting = manager.jobs.start("one more", long)
    short = manager.jobs.start("short", lambda _: manager.load(str(folders["bpe"])).name)
    assert short.finished.wait(30) and short.result == "bpe"
    waiting.cancelled.set()
    assert waiting.finished.wait(30) and all(job.running for job in jobs)
    release.set()


def test_a_closed_pages_long_job_goes_on_until_its_queue_is_full():
    manager, begun = Manager(), threading.Semaphore(0)

    def long(job):
        job.take_long_turn()
        begun.release()
        job.cancelled.wait(60)

    sessions = [manager.session(None) for _ in range(RUNNING)]
    manager.leave(sessions[0].id)
    for session in sessions:
        session.jobs["long"] = manager.jobs.start(None, long)
        assert begun.acquire(timeout=30) and not sessions[0].jobs["long"].cancelled.is_set()
        manager.close_ended(time.monotonic() + RELOAD_SECONDS)
    assert [session.jobs["long"].cancelled.is_set() for session in sessions] == [True, False, False, False]
    manager.close_ended(math.inf)
