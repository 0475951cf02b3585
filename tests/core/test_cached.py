import threading

from explorer.core.cached import cached_property


class Waiter:
    def __init__(self, go):
        self.go, self.started, self.calls = go, threading.Event(), 0

    @cached_property
    def value(self):
        self.calls += 1
        self.started.set()
        return self.go.wait(10)


def test_one_instance_does_not_wait_for_another():
    slow, quick = Waiter(threading.Event()), Waiter(threading.Event())
    quick.go.set()
    thread = threading.Thread(target=lambda: slow.value)
    thread.start()
    slow.started.wait()
    assert quick.value
    slow.go.set()
    thread.join()
    # It is False if the slow one had to time out before the quick one could run.
    assert slow.value and slow.calls == 1
