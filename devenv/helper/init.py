"""A sandbox's first process: supervisord, with the same arguments. It also keeps the logs bounded."""

import fcntl
import json
import os
import select
from pathlib import Path

from supervisor import events, poller, supervisord

from devenv.helper import log_rotation
from devenv.helper.places import Places


class Poller(poller.PollPoller):  # type: ignore[misc]
    """supervisord can go on polling a closed socket's number after a service's standard input has taken it over.

    When that service closes its input, the pipe reports a bare error for ever, and supervisord spins.
    """

    def _ignore_invalid(self, fd: int, eventmask: int) -> bool:
        return bool(super()._ignore_invalid(fd, select.POLLNVAL if eventmask == select.POLLERR else eventmask))


class Supervisor(supervisord.Supervisor):  # type: ignore[misc]
    def runforever(self) -> None:
        """Subscribes here, since supervisord drops all subscriptions as it starts."""
        places, logs = Places.of(json.loads(os.environ["DEVENV_SANDBOX"])), Path(os.environ["DEVENV_LOGS"])
        fcntl.flock(os.open(places.run, os.O_RDONLY), fcntl.LOCK_SH)  # systemd spares it then, if it is in /tmp.
        events.subscribe(events.Tick5Event, lambda _: log_rotation.bound(places, logs))
        super().runforever()


if __name__ == "__main__":
    poller.Poller, supervisord.Supervisor = Poller, Supervisor
    supervisord.main()
