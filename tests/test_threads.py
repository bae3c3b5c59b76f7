"""Work that is shared among threads."""

import threading

import pytest

from liverflow.system.threads import in_background, in_parallel


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 2, 40])
def test_each_item_is_done_once_and_answered_in_order(threads, count):
    done = []
    answers = in_parallel(lambda item: done.append(item) or -item, range(count), threads)
    assert answers == [-item for item in range(count)] and sorted(done) == list(range(count))


def test_the_caller_is_one_of_the_threads():
    meeting = threading.Barrier(2, timeout=60)
    workers = in_parallel(lambda _: (meeting.wait(), threading.get_ident())[1], range(2), 2)
    assert len(set(workers)) == 2 and threading.get_ident() in workers


@pytest.mark.parametrize("bad", [0, 9])
def test_an_error_in_either_thread_reaches_the_caller(bad):
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda item: 1 / (item - bad), range(10), 2)


@pytest.mark.parametrize("threads", [1, 2])
def test_work_in_the_background_gives_its_value_or_its_error(threads):
    assert in_background(lambda: 3, threads)() == 3
    wait = in_background(lambda: 1 / 0, threads)
    with pytest.raises(ZeroDivisionError):
        wait()
