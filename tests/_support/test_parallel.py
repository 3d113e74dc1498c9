"""BLAS has one thread wherever bayint works, and is left as it was found."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from threadpoolctl import ThreadpoolController

from bayint._support.parallel import in_threads, single_threaded_blas

BLAS = ThreadpoolController().select(user_api="blas")


def blas_threads(_=None):
    return {library["num_threads"] for library in BLAS.info()}


def threads_under_limit(limit):
    with BLAS.limit(limits=limit):
        return blas_threads()


@pytest.fixture
def users():
    """Two of a user's threads."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield first, second


def test_every_worker_has_one_thread():
    assert list(in_threads(blas_threads, range(8))) == [{1}] * 8


def test_other_threads_can_set_limits_afterwards(users):
    with single_threaded_blas():
        pass
    assert users[0].submit(threads_under_limit, 3).result() == {3}


def test_the_limit_lasts_until_the_last_user_leaves(users):
    before = [user.submit(blas_threads).result() for user in users]
    blocks = ExitStack(), ExitStack()
    for user, block in zip(users, blocks, strict=True):
        user.submit(block.enter_context, single_threaded_blas()).result()
    users[0].submit(blocks[0].close).result()
    during = users[1].submit(blas_threads).result()
    users[1].submit(blocks[1].close).result()
    assert during == {1}
    assert [user.submit(blas_threads).result() for user in users] == before
