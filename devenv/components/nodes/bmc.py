"""The BMC emulators' files, which are the same in every kind of lab, and asking a BMC for its power state."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from devenv.backends.certificates import KeyPair, ensure_authority, ensure_issued
from devenv.backends.commands import CommandError
from devenv.backends.files import SECRET, File, ensure_absent
from devenv.backends.templates import render
from devenv.components.nodes.firmware import Firmware
from devenv.core import Check, Context, Transport
from devenv.core.credentials import htpasswd_line
from devenv.engine import Change, NotYetError, SilenceError, Wait, scope, wait_for
from devenv.errors import DevenvError
from devenv.model.lab import LabSpec
from devenv.model.nodes import REDFISH_PORT, Node, Server

ALL_ANSWER = "every BMC tells its power state"
SECONDS_TO_ANSWER = 180
SECONDS_TO_ANSWER_A_PING = 10


def ipmi_nodes(lab: LabSpec) -> list[Node]:
    return [node for node in lab.nodes if not node.bmc.is_redfish]


def redfish_nodes(lab: LabSpec) -> list[Node]:
    return [node for node in lab.nodes if node.bmc.is_redfish]


def vbmc_folder(lab: LabSpec) -> Path:
    return lab.layout.bmcs / "vbmc" / "conf"


def sushy_folder(lab: LabSpec) -> Path:
    return lab.layout.bmcs / "sushy-tools"


def vbmc_config(lab: LabSpec, node: Node, libvirt_uri: str) -> File:
    text = render("vbmc.conf", node=node, libvirt_uri=libvirt_uri)
    return File(vbmc_folder(lab) / node.domain / "config", text, SECRET)


def ensure_no_surplus_configs(lab: LabSpec) -> Iterator[Change]:
    """virtualbmc starts a BMC for every folder that it finds."""
    domains = {node.domain for node in ipmi_nodes(lab)}
    return ensure_absent(path for path in vbmc_folder(lab).glob("node_*") if path.name not in domains)


def sushy_files(context: Context, libvirt_uri: str, seen_at: Path, pool: str, firmware: Firmware) -> list[File]:
    """`seen_at` is the folder's path for the emulator, which may be in a container."""
    lab, folder = context.lab, sushy_folder(context.lab)
    users = {node.bmc.username: node.bmc.password for node in redfish_nodes(lab)}
    config = render(
        "sushy.conf", lab=lab, port=REDFISH_PORT, libvirt_uri=libvirt_uri, folder=seen_at, pool=pool, firmware=firmware
    )
    htpasswd = "".join(htpasswd_line(username, password, context.lab_id) for username, password in users.items())
    return [File(folder / "conf.py", config), File(folder / "htpasswd", htpasswd, SECRET)]


def ensure_redfish_certificate(lab: LabSpec) -> Iterator[Change]:
    """cert.pem and key.pem in `sushy_folder`. Nobody is told to trust the issuer, as with a real BMC."""
    folder = sushy_folder(lab)
    issuer = KeyPair.named(folder, "ca")
    yield from ensure_authority(issuer, "BMC CA")
    yield from ensure_issued(KeyPair(folder / "cert.pem", folder / "key.pem"), issuer, "bmc", hosts=[str(lab.bmc_host)])


def power_state(transport: Transport, node: Node) -> str:
    """Asked over the node's own protocol, with its own credentials."""
    return (_redfish_power if node.bmc.is_redfish else _ipmi_power)(transport, node)


def pings(transport: Transport, node: Node) -> None:
    """For the probe of an emulator. Over IPMI's UDP, silence is the only kind of failure."""
    if node.bmc.is_redfish:
        transport.ask("GET", f"{node.bmc.origin}/redfish/v1/")
        return
    try:
        wait_for("an answer", partial(_ipmi_power, transport, node), timeout=SECONDS_TO_ANSWER_A_PING)
    except DevenvError as error:
        raise SilenceError(f"the BMC of {node.name} at {node.bmc.address} is silent") from error


def _redfish_power(transport: Transport, node: Node) -> str:
    bmc, account = node.bmc, (node.bmc.username, node.bmc.password)
    with transport.http(bmc.origin, auth=account, authority=bmc.verifies, follow_redirects=True) as client:

        def document(path: str) -> Any:
            response = client.get(path)
            if response.is_error:
                raise NotYetError(f"the BMC of {node.name} answered {response.status_code}: {response.text[:200]}")
            return response.json()

        try:
            # As with Ironic, an address may leave out the system if the BMC has only one.
            (system,) = [{"@odata.id": bmc.path}] if bmc.path else document("/redfish/v1/Systems")["Members"]
            return str(document(system["@odata.id"])["PowerState"]).lower()
        except (ValueError, KeyError, TypeError) as error:
            raise NotYetError(f"{bmc.address} of {node.name} is not the address of one Redfish system") from error


def _ipmi_power(transport: Transport, node: Node) -> str:
    bmc = node.bmc
    connection = ["-I", "lanplus", "-N", "1", "-R", "1", "-H", str(bmc.host), "-p", str(bmc.port), "-U", bmc.username]
    # Naming the cipher suite spares ipmitool the seconds in which it asks for the list.
    for suite in ("3", "17") if isinstance(node, Server) else ("3",):
        try:
            argv = ["ipmitool", *connection, "-C", suite, "-E", "power", "status"]
            return transport.run(argv, env={"IPMI_PASSWORD": bmc.password}).split()[-1]
        except CommandError as error:
            complaint = error.output.strip()
    raise NotYetError(f"the BMC of {node.name} at {bmc.address} does not answer: {complaint}")


def all_answer(
    transport: Transport, nodes: Sequence[Node], wait: Callable[..., object], emulator_of: Callable[[Node], object]
) -> Wait:
    """`wait` is that of the lab's services or containers, and watches what `emulator_of` names."""

    def answers(node: Node) -> None:
        probe = partial(power_state, transport, node)
        wait(emulator_of(node), f"the BMC of {node.name}", probe, timeout=SECONDS_TO_ANSWER)

    return Wait(scope.in_parallel, answers, nodes)


def check(transport: Transport, nodes: Sequence[Node]) -> Check:
    probe = partial(scope.in_parallel, partial(power_state, transport), nodes)
    return Check(ALL_ANSWER, probe, is_slow=True)


def power_states(transport: Transport, nodes: Sequence[Node]) -> dict[str, str]:
    """By node name, for the BMCs that answer."""

    def ask(node: Node) -> str:
        scope.checkpoint()
        try:
            return power_state(transport, node)
        except NotYetError:
            return ""

    return {node.name: state for node, state in zip(nodes, scope.in_parallel(ask, nodes), strict=True) if state}
