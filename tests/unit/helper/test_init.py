import os

from devenv.helper.init import Poller


def test_a_pipe_that_nobody_reads_is_dropped_from_the_poll():
    reading, writing = os.pipe()
    poller = Poller(None)
    poller.register_readable(writing)
    os.close(reading)
    try:
        assert poller.poll(0) == ([], [])
        assert writing not in poller.readables
    finally:
        os.close(writing)
