import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from explorer import ExplorerError
from explorer.core import limits
from explorer.core.limits import MB, Limit
from explorer.core.text import parse_json
from explorer.workers import worker
from tests.workers import jobs

BOUNDS = {"time": Limit("Time", 20, "seconds", ""), "memory": Limit("Memory", 200 * MB, "bytes", "")}
SCRIPT = "import os, time; from explorer.core import limits; from explorer.workers import worker\n"
SCRIPT += "B = dict(time=limits.WORKER_WAIT, memory=limits.TEMPLATE_MEMORY)\n"


def test_a_child_is_reused_and_may_print():
    pid = worker.call(os.getpid, **BOUNDS)
    worker.call(print, "noise" * 10_000, **BOUNDS)
    assert worker.call(os.getpid, **BOUNDS) == pid != os.getpid()


def test_errors_come_back_and_a_light_module_loads_no_numpy():
    with worker.Worker() as child:
        with pytest.raises(ExplorerError, match="line 1, column 2"):
            child.call(parse_json, "{", "a.json", **BOUNDS)
        with pytest.raises(ZeroDivisionError):
            child.call(divmod, 1, 0, **BOUNDS)
        assert child.call(eval, "'numpy' in __import__('sys').modules", **BOUNDS) is False
        assert child.call(eval, "__import__('explorer').load.__name__", **BOUNDS) == "load"


@pytest.mark.parametrize(
    ("job", "seconds", "message"),
    [
        ((re.findall, "(a+)+b", "a" * 60), 1, "Time is over"),
        ((exec, "x = 'x' * 300_000_000\nwhile True: pass"), 20, "Memory is over"),
        ((eval, "'x' * 10**11"), 20, "Memory is over"),
        ((os._exit, 9), 20, "ended unexpectedly"),
    ],
)
def test_a_runaway_is_refused_and_the_next_call_works(job, seconds, message):
    with pytest.raises(ExplorerError, match=message):
        worker.call(*job, time=Limit("Time", seconds, "seconds", ""), memory=BOUNDS["memory"])
    assert worker.call(abs, -1, **BOUNDS) == 1


def test_threads_share_a_bounded_pool():
    def job(n):
        return worker.call(eval, f"{n}, __import__('os').getpid()", **BOUNDS)

    with ThreadPoolExecutor(12) as threads:
        numbers, pids = zip(*threads.map(job, range(60)), strict=True)
    assert numbers == tuple(range(60))
    assert len(set(pids)) <= limits.WORKERS.value


def test_a_dedicated_worker_keeps_state_until_it_is_killed():
    with worker.Worker() as child:
        child.call(sys.setrecursionlimit, 777, **BOUNDS)
        assert child.call(sys.getrecursionlimit, **BOUNDS) == 777
        threading.Timer(0.3, child.kill).start()
        with pytest.raises(ExplorerError, match="cancelled"):
            child.call(time.sleep, 15, **BOUNDS)
        assert child.call(sys.getrecursionlimit, **BOUNDS) != 777


def test_it_works_from_standard_input_and_a_busy_child_ends_with_its_parent():
    with subprocess.Popen([sys.executable], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        parent.stdin.write(SCRIPT + "print(worker.call(os.getpid, **B), flush=True); worker.call(time.sleep, 25, **B)")
        parent.stdin.close()
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    deadline = time.monotonic() + 10
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if child.status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(child.pid)
            time.sleep(0.02)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows doesn't fork")
def test_a_forked_process_gets_children_of_its_own():
    script = SCRIPT + "first = worker.call(os.getpid, **B); pid = os.fork(); pid and os.wait()\n"
    script += "print(worker.call(os.getpid, **B) == first)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


def test_progress_arrives_on_the_calling_thread():
    seen = []

    def progress(*report):
        seen.append((report, threading.get_ident()))

    assert worker.run(jobs.count_to, 1000, progress=progress, **BOUNDS) == 1000
    assert seen[-1] == (("Counting", 1000, 1000), threading.get_ident())


def test_an_exception_from_progress_ends_a_silent_child():
    pids = []

    def progress(step, done, total):
        if step == "Sleeping":
            pids.append(done)
        if len(pids) == 3:
            raise KeyError

    with worker.Worker() as child:
        with pytest.raises(KeyError):
            child.call(jobs.report_and_sleep, progress=progress, **BOUNDS)
        assert not psutil.pid_exists(pids[0])
        assert child.call(abs, -1, **BOUNDS) == 1


def test_imports_do_not_count_against_the_time(tmp_path, monkeypatch):
    (tmp_path / "slow_module.py").write_text("import time; time.sleep(2.5)")
    monkeypatch.syspath_prepend(tmp_path)
    bounds = BOUNDS | {"time": Limit("Time", 2, "seconds", "")}
    with worker.Worker() as child:
        assert child.call(eval, "__import__('slow_module').__name__", imports=["slow_module"], **bounds)
