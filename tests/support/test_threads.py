import threading

import pytest

from meshcorr._support import threads


@pytest.fixture(params=[1, 2, 3], autouse=True)
def count(request, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: request.param)
    return request.param


def test_nested_calls_keep_their_order_and_add_no_threads(count):
    seen = set()

    def leaves(depth, label):
        seen.add(threading.get_ident())
        return threads.in_threads(leaves, [(depth - 1, label + k) for k in "ab"]) if depth else label

    assert leaves(3, "") == [[[x + y + z for z in "ab"] for y in "ab"] for x in "ab"]
    assert len(seen) <= count


def test_calls_run_side_by_side(count):
    meeting = threading.Barrier(count, timeout=30)
    assert sorted(threads.in_threads(meeting.wait, [()] * count)) == list(range(count))


@pytest.mark.parametrize("failing", range(3))
def test_an_error_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        threads.in_threads(divmod, [(1, k - failing) for k in range(3)])


def test_work_done_meanwhile_uses_only_idle_threads_and_ends_with_the_block(count):
    begun, helpers = threading.Event(), []

    def work():
        begun.set()
        helpers.append(threading.get_ident())

    with threads.meanwhile(work, [()]):
        assert begun.wait(30 if count > 1 else 0) == (count > 1)
    assert len(helpers) == (count > 1)
    assert threading.get_ident() not in helpers
