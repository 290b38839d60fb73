"""Serve the nodes of a configuration file until told to stop."""

import argparse
import asyncio
import logging
import signal
import socket
import ssl
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web

from devenv.errors import DevenvError, UsageError
from devenv.fake.agent_api import AgentApi
from devenv.fake.config import SimulatorConfig
from devenv.fake.control_api import ControlApi
from devenv.fake.downloads import Downloads
from devenv.fake.fleet import Fleet
from devenv.fake.ironic_client import IronicClient
from devenv.fake.redfish_api import RedfishApi
from devenv.fake.state import StateFile

log = logging.getLogger("devenv.fake")


async def serve(config_file: Path) -> None:
    config = SimulatorConfig.load(config_file)
    tls = _server_tls(config)
    store = StateFile(config.state_file)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async with AsyncExitStack() as stack:
        ironic = IronicClient(config)
        stack.push_async_callback(ironic.close)
        downloads = Downloads(config)
        stack.push_async_callback(downloads.close)
        fleet = Fleet(config, store, ironic, downloads)
        # The ports come first: a second simulator must fail before it touches the state or the socket of the first.
        bmc_socket, agent_socket = (_listen(config.address, port) for port in (config.bmc_port, config.agent_port))
        fleet.converge(config.nodes)
        stack.callback(fleet.stop)

        async def runner(app: web.Application) -> web.AppRunner:
            started = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
            await started.setup()
            stack.push_async_callback(started.cleanup)
            return started

        bmcs = await runner(RedfishApi(config, fleet, store, downloads).application())
        agents = await runner(AgentApi(fleet).application())
        control = await runner(ControlApi(config_file, fleet).application())
        await web.SockSite(bmcs, bmc_socket, ssl_context=tls).start()
        await web.SockSite(agents, agent_socket, ssl_context=tls).start()
        await web.UnixSite(control, config.control_socket).start()
        stack.callback(config.control_socket.unlink, missing_ok=True)
        config.control_socket.chmod(0o600)
        log.info("serving %d nodes on %s", len(config.nodes), config.address)
        await stop.wait()


def _listen(address: str, port: int) -> socket.socket:
    return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)


def _server_tls(config: SimulatorConfig) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.num_tickets = 0  # Ironic never resumes a TLS session.
    try:
        tls.load_cert_chain(config.certificate, config.key)
    except OSError as error:
        raise UsageError(f"cannot use the certificate {config.certificate} with key {config.key}: {error}") from error
    return tls


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m devenv.fake", description=__doc__)
    parser.add_argument("config", type=Path, metavar="CONFIG.json")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        asyncio.run(serve(parser.parse_args().config))
    except DevenvError as error:
        print(f"error: {error.message}\n{error.hint}".rstrip(), file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
