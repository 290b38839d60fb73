"""A sandbox's first process: supervisord, with the same arguments."""

import select

from supervisor import poller, supervisord


class Poller(poller.PollPoller):  # type: ignore[misc]
    """supervisord can go on polling a closed socket's number after a service's standard input has taken it over.

    When that service closes its input, the pipe reports a bare error for ever, and supervisord spins.
    """

    def _ignore_invalid(self, fd: int, eventmask: int) -> bool:
        return bool(super()._ignore_invalid(fd, select.POLLNVAL if eventmask == select.POLLERR else eventmask))


if __name__ == "__main__":
    poller.Poller = Poller
    supervisord.main()
