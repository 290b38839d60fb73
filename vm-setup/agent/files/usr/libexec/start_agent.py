"""Load ironic-python-agent while the NICs get their addresses, and run it once Ironic answers."""

import gc
import logging
import socket
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

# Counted from the start of DHCP. Under emulation the imports take longer, so a NIC without a lease costs nothing.
LEASE_SECONDS = 5
IRONIC_SECONDS = 120
SETTLED = Path("/run/settled")


def say(message: str) -> None:
    print(f"[{time.monotonic():6.1f}] {message}", flush=True)


def wait_until(condition: Callable[[], bool], deadline: float) -> bool:
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


def ironic_urls() -> list[str]:
    arguments = (word.partition("=") for word in Path("/proc/cmdline").read_text().split())
    lists = (value for name, _, value in arguments if name in ("ipa-api-url", "ipa-inspection-callback-url"))
    return [url for urls in lists for url in urls.split(",") if "://" in url]


def answers(url: str) -> bool:
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 2).close()
    except OSError:
        return False
    return True


def addresses() -> dict[str, list[str]]:
    """Those of each NIC, other than link-local ones."""
    import psutil

    return {
        nic: [one.address for one in found if one.family != socket.AF_PACKET and not one.address.startswith("fe80:")]
        for nic, found in sorted(psutil.net_if_addrs().items())
        if nic != "lo"
    }


def main() -> None:
    started = time.monotonic()
    say("Loading ironic-python-agent")
    # Imports make many objects and little garbage.
    gc.disable()
    from ironic_python_agent.cmd.agent import run

    gc.freeze()
    gc.enable()

    wait_until(SETTLED.exists, started + IRONIC_SECONDS)
    dhcp_seconds = time.time() - SETTLED.stat().st_mtime if SETTLED.exists() else 0
    leases_due = time.monotonic() + LEASE_SECONDS - dhcp_seconds
    urls = ironic_urls()
    if urls and not wait_until(lambda: any(map(answers, urls)), started + IRONIC_SECONDS):
        say(f"No answer from {' or '.join(urls)}")
    wait_until(lambda: all(addresses().values()), leases_due)
    for nic, found in addresses().items():
        say(f"{nic}: {' '.join(found) or 'no address'}")

    # One for each request to Ironic, whose certificate the agent is told not to check.
    warnings.filterwarnings("ignore", message="Unverified HTTPS request")
    console = logging.StreamHandler()
    console.setLevel(logging.ERROR)
    # Uncaught exceptions go to the second.
    for logger in ("ironic_python_agent", "ironic-python-agent"):
        logging.getLogger(logger).addHandler(console)
    say("Starting ironic-python-agent")
    run()


if __name__ == "__main__":
    main()
