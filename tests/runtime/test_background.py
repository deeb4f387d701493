import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from jobs.runtime.background import keep_running


def test_threads_that_arrive_together_start_one_helper(monkeypatch):
    started, together = [], threading.Barrier(8)

    class Helper:
        def __init__(self, target, **_):
            together.wait(30)
            self.start = lambda: started.append(target)

    def work():
        pass

    monkeypatch.setattr("jobs.runtime.background.threading", SimpleNamespace(Thread=Helper))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(keep_running, [work] * 8, "abcdefgh"))
    assert started == [work]
