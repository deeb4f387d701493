from concurrent.futures import ThreadPoolExecutor

from jobs.transport.shares import Shares
from tests.harness.machine import wait_for


def test_nobody_takes_every_place_and_a_free_one_goes_to_whoever_has_fewest():
    shares = Shares(places=4, each=3)
    assert [shares.acquire("bob", 0) for _ in range(4)] == [True, True, True, False]
    assert shares.acquire("carol", 0)
    with ThreadPoolExecutor() as pool:
        bob = pool.submit(shares.acquire, "bob", 60)
        wait_for(lambda: len(shares._waiting) == 1)
        dave = pool.submit(shares.acquire, "dave", 60)
        wait_for(lambda: len(shares._waiting) == 2)
        shares.release("bob")
        assert (dave.result(), bob.done()) == (True, False)
        shares.release("carol")
        assert bob.result()
