"""Runs Ironic as the `ironic` command does, with the same arguments, and spares it work that a lab does not need.

Ironic's own Python runs this file. Set DEVENV_IRONIC_TUNING=false for stock behaviour, and
DEVENV_IRONIC_BMC_KEEP_ALIVE=true if the BMCs are simulated. The agent's endpoints are closed to loopback either way.
"""

import contextlib
import functools
import gc
import hashlib
import ipaddress
import os
import sys
import threading
from importlib.metadata import entry_points


def remember_password_hashes():
    """Ironic names a BMC's cached session by a slow hash of its password, and computes it anew for every operation."""
    compute = hashlib.pbkdf2_hmac
    remembered = functools.lru_cache(maxsize=4096)(compute)
    one_at_a_time = threading.Lock()  # Or every node of the first batch would compute the same hash.

    @functools.wraps(compute)
    def pbkdf2_hmac(*arguments, **options):
        if options or not all(isinstance(argument, (str, bytes, int)) for argument in arguments):
            return compute(*arguments, **options)
        with one_at_a_time:
            return remembered(*arguments)

    hashlib.pbkdf2_hmac = pbkdf2_hmac


def remember_what_requests_work_out():
    """For each request, pecan reads its handlers' signatures anew, and Ironic makes a new class of validator."""
    import jsonschema.validators
    import pecan.util

    signature_of = functools.lru_cache(maxsize=4096)(pecan.util._getargspec)
    pecan.util._getargspec = lambda handler: signature_of(getattr(handler, "__func__", handler))
    extend = jsonschema.validators.extend
    copy_of = functools.cache(extend)

    @functools.wraps(extend)
    def extended(validator, *arguments, **options):
        return extend(validator, *arguments, **options) if arguments or options else copy_of(validator)

    jsonschema.validators.extend = extended


def keep_sqlite_connections():
    """oslo.db opens the file anew for every query, and SQLite then parses the schema and folds in its journal."""
    import sqlalchemy

    create, no_pool = sqlalchemy.create_engine, sqlalchemy.NullPool

    @functools.wraps(create)
    def create_engine(url, **options):
        if not str(url).startswith("sqlite") or options.get("poolclass") is not no_pool:
            return create(url, **options)
        pooled = {"poolclass": sqlalchemy.QueuePool, "pool_size": 32, "max_overflow": -1, "pool_use_lifo": True}
        engine = create(url, **{**options, **pooled, "pool_pre_ping": False})
        sqlalchemy.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA journal_mode=WAL"))
        return engine

    sqlalchemy.create_engine = create_engine


def queue_sqlite_writers():
    """SQLite fails a transaction that has read and finds another writer, and Ironic retries only some of those."""
    import ironic.command  # noqa: F401  # Ironic needs this imported first.
    from ironic.db.sqlalchemy import api

    open_session, settings = api._session_for_write, api.CONF
    turn = threading.RLock()

    @contextlib.contextmanager
    def session_for_write():
        on_sqlite = settings.database.connection.startswith("sqlite")
        with turn if on_sqlite else contextlib.nullcontext(), open_session() as session:
            yield session

    api._session_for_write = session_for_write


def keep_bmc_connections():
    """sushy closes the connection after each request, for the sake of real BMCs, and so pays for TLS each time."""
    from sushy.connector import Connector

    initialize = Connector.__init__

    @functools.wraps(initialize)
    def __init__(self, *arguments, **options):
        initialize(self, *arguments, **options)
        with contextlib.suppress(AttributeError):
            self._session.headers.pop("Connection", None)

    Connector.__init__ = __init__


def reboot_agents_without_a_token():
    """After a failed cleaning Ironic forgets the agent's token and address, and an agent never asks for another.

    Within five minutes of an inspection, fast track still counts on that agent, and waits for it until the timeout.
    """
    import ironic.command  # noqa: F401
    from ironic.conductor import utils

    is_fast_track = utils.is_fast_track

    @functools.wraps(is_fast_track)
    def with_a_usable_agent(task):
        known = task.node.driver_internal_info
        # An agent that has not called since its boot is yet to fetch its token.
        has_called = (known.get("agent_last_heartbeat") or "") > (known.get("last_power_state_change") or "")
        return is_fast_track(task) and not (has_called and not known.get("agent_secret_token"))

    utils.is_fast_track = with_a_usable_agent


def keep_the_error_of_a_deployment():
    """When a deployment on virtual media fails, Ironic notes why, and then clears the note by powering off."""
    import ironic.command  # noqa: F401
    from ironic.common import states
    from ironic.conductor import utils

    change_power = utils.node_power_action

    @functools.wraps(change_power)
    def node_power_action(task, *arguments, **options):
        error = task.node.last_error if task.node.provision_state in (states.DEPLOYING, states.DEPLOYWAIT) else None
        change_power(task, *arguments, **options)
        if error and not task.node.last_error:
            task.node.last_error = error
            task.node.save()

    utils.node_power_action = node_power_action


def drop_the_error_of_an_abandoned_cleaning():
    """A failed cleaning leaves a node on virtual media off, and `manage` keeps its error.

    The Bare Metal Operator then takes that error for a failure to power the node on.
    """
    import ironic.command  # noqa: F401
    from ironic.common import states
    from ironic.conductor.task_manager import TaskManager

    process = TaskManager.process_event

    @functools.wraps(process)
    def process_event(task, event, *arguments, **options):
        node = task.node
        if (event, node.provision_state, node.power_state) == ("manage", states.CLEANFAIL, states.POWER_OFF):
            node.last_error = None
        return process(task, event, *arguments, **options)

    TaskManager.process_event = process_event


def close_agent_endpoints_to_loopback():
    """They take no password, and every user of the machine can reach the forwarded port, which calls from loopback.

    They are known by their policies, since many spellings of a path lead to each.
    """
    import ironic.command  # noqa: F401
    from ironic import api
    from ironic.api.controllers.v1 import utils
    from ironic.common import exception

    check_policy = utils.check_policy

    @functools.wraps(check_policy)
    def check_caller_too(name, *arguments, **options):
        if ":ipa_" in name and is_loopback(api.request.remote_addr):
            raise exception.HTTPForbidden(resource=f"{api.request.path}, which answers only on the lab's networks")
        return check_policy(name, *arguments, **options)

    utils.check_policy = check_caller_too


def is_loopback(text):
    if not text:  # A Unix socket.
        return False
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def collect_garbage_less_often():
    """Ironic's start is nearly all imports, which make many objects and little garbage."""
    gc.set_threshold(100_000)


def is_tuned():
    return os.environ.get("DEVENV_IRONIC_TUNING", "true").lower() != "false"


def changes():
    if is_tuned():
        yield collect_garbage_less_often
    yield close_agent_endpoints_to_loopback
    if is_tuned():
        yield from (remember_password_hashes, keep_sqlite_connections, queue_sqlite_writers)
        yield from (remember_what_requests_work_out, reboot_agents_without_a_token)
        yield from (keep_the_error_of_a_deployment, drop_the_error_of_an_abandoned_cleaning)
        if os.environ.get("DEVENV_IRONIC_BMC_KEEP_ALIVE", "").lower() == "true":
            yield keep_bmc_connections


# Not under the guard below: Ironic may serve from a spawned process, which imports this file but does not run it.
for change in changes():
    try:
        change()
    except (ImportError, AttributeError) as error:
        print(f"{change.__name__} does not apply to this Ironic: {error}", file=sys.stderr)

if __name__ == "__main__":
    (command,) = entry_points(group="console_scripts", name="ironic")
    sys.exit(command.load()())
