"""The order in which chunks that have their examples get to decode."""

import time
from concurrent.futures import ThreadPoolExecutor

from jaxaug.data.batching.read_ahead import Turns


def test_the_earliest_chunk_that_waits_decodes_next():
    turns, order = Turns(1), []

    def decode(position):
        with turns.at(position):
            order.append(position)

    with ThreadPoolExecutor(4) as pool, turns.at(9):
        for count, position in enumerate([3, 1, 2, 1], 1):
            pool.submit(decode, position)
            while len(turns._waiting) + len(order) < count:
                time.sleep(0.001)
        assert not order
    assert order == [1, 1, 2, 3]
