"""The simulator as a process, driven by sushy, the Redfish client that Ironic uses."""

import json
import socket
import ssl
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx
import pytest
import sushy
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from devenv.engine.waiting import wait_for
from devenv.errors import UsageError
from devenv.fake.control import SimulatorControl, SimulatorDownError
from devenv.fake.kinds import FaultKind

ADDRESS = "127.0.0.1"
PASSWORD = "pass:word $1"


def uuid_of(index):
    return f"00000000-0000-4000-8000-{index:012}"


def path_of(index):
    return f"/redfish/v1/Systems/{uuid_of(index)}"


def spec(index):
    return {
        "name": f"node-{index}",
        "uuid": uuid_of(index),
        "vcpus": 2,
        "memory_mib": 4096,
        "disks": [{"name": "sda", "size_gib": 50}, {"name": "sdb", "size_gib": 50}],
        "nics": [{"name": f"enp{nic}s0", "mac": f"52:54:00:00:0{nic}:{index:02x}"} for nic in (1, 2)],
    }


def write_certificate(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=simulator"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(ADDRESS))]), critical=False)
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(secret)


def reserved_port():
    """Bound but not listening: nobody else is given the port, and the simulator can still listen on it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((ADDRESS, 0))
    return holder


class Simulator:
    def __init__(self, folder, bmc_port, agent_port, ironic_port):
        write_certificate(folder)
        self.config_file = folder / "config.json"
        self.state_file = folder / "state.json"
        self.certificate = str(folder / "cert.pem")
        self.url = f"https://{ADDRESS}:{bmc_port}"
        self.control = SimulatorControl(folder / "control")
        self.command = [sys.executable, "-m", "devenv.fake", self.config_file]
        self.config = {
            "address": ADDRESS,
            "bmc_port": bmc_port,
            "agent_port": agent_port,
            "certificate": self.certificate,
            "key": str(folder / "key.pem"),
            "username": "admin",
            "password": PASSWORD,
            "ironic_url": f"https://{ADDRESS}:{ironic_port}",
            "state_file": str(self.state_file),
            "control_socket": str(self.control.socket),
        }
        self.configure(0, 1)

    def configure(self, *indexes):
        self.config_file.write_text(json.dumps({**self.config, "nodes": [spec(index) for index in indexes]}))

    def start(self):
        self.process = subprocess.Popen(self.command)
        wait_for("the simulator", self.answers, timeout=120, alive=lambda: self.process.poll() is None)

    def answers(self):
        try:
            return self.control.power_states()
        except SimulatorDownError:
            return None

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def system(self, index=0, auth=sushy.auth.BasicAuth, password=PASSWORD):
        root = sushy.Sushy(self.url, verify=self.certificate, auth=auth("admin", password))
        return root.get_system(path_of(index))

    def request(self, method, path, **options):
        options = {"auth": ("admin", PASSWORD), "timeout": 60, **options}
        tls = ssl.create_default_context(cafile=self.certificate)
        return httpx.request(method, self.url + path, verify=tls, trust_env=False, **options)


@pytest.fixture
def simulator(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("no_proxy", ADDRESS)
    with reserved_port() as bmc, reserved_port() as agent, reserved_port() as ironic:
        running = Simulator(tmp_path_factory.mktemp("sim"), *(port.getsockname()[1] for port in (bmc, agent, ironic)))
        running.start()
        yield running
        if running.process.poll() is None:
            running.stop()


def test_sushy_reads_the_hardware_and_controls_one_node(simulator):
    system = simulator.system(auth=sushy.auth.SessionAuth)
    assert set(system.ethernet_interfaces.summary) == {"52:54:00:00:01:00", "52:54:00:00:02:00"}
    assert system.memory_summary.size_gib == 4
    assert system.managers[0].firmware_version == system.bios_version == "1.0.0"
    assert system.chassis[0].identity == uuid_of(0)

    system.secure_boot.set_enabled(True)
    system.bios.set_attributes({"ProcTurboMode": "Disabled"})
    system.virtual_media.get_members()[0].insert_media("http://images.invalid/boot.iso")
    system.set_system_boot_options(sushy.BootSource.HDD, sushy.BootSourceOverrideEnabled.ONCE, "Legacy")
    before = simulator.system()
    assert (before.boot.target, before.boot.mode.value) == (sushy.BootSource.HDD, "Legacy")
    assert before.bios.attributes["ProcTurboMode"] == "Enabled"

    system.reset_system(sushy.ResetType.ON)
    after = simulator.system()
    assert simulator.control.power_states() == {"node-0": "on", "node-1": "off"}
    assert after.boot.enabled == sushy.BootSourceOverrideEnabled.DISABLED
    assert after.bios.attributes["ProcTurboMode"] == "Disabled"
    assert after.secure_boot.enabled
    (drive,) = after.managers[0].virtual_media.get_members()
    assert drive.image == "http://images.invalid/boot.iso"

    drive.eject_media()
    system.reset_system(sushy.ResetType.GRACEFUL_SHUTDOWN)
    assert simulator.system().power_state == sushy.PowerState.OFF
    assert not simulator.system().virtual_media.get_members()[0].inserted


def test_sushy_builds_and_deletes_a_raid_volume(simulator):
    def controller():
        (storage,) = simulator.system().storage.get_members()
        return storage

    drives = {drive.identity: {"@odata.id": drive.path} for drive in controller().drives}
    mirror = {"RAIDType": "RAID1", "Links": {"Drives": [drives["sda"], drives["sdb"]]}}
    for unfit in {"RAIDType": "RAID5"}, {"CapacityBytes": 51 << 30}, {"Links": {"Drives": [drives["sda"]] * 2}}:
        with pytest.raises(sushy.exceptions.BadRequestError):
            controller().volumes.create(mirror | unfit)
    first = controller().volumes.create(mirror | {"CapacityBytes": 20 << 30, "Name": "root"})
    assert (first.name, controller().volumes.create(mirror).capacity_bytes) == ("root", 30 << 30)
    first.delete()
    assert [volume.capacity_bytes for volume in controller().volumes.get_members()] == [30 << 30]


def test_the_bios_takes_only_what_its_registry_allows(simulator):
    bios = simulator.system().bios
    registry = {one.name: one for one in bios.get_attribute_registry().registry_entries.attributes}
    assert set(registry) == set(bios.attributes)
    assert (registry["BootRetryCount"].attribute_type, registry["BootRetryCount"].upper_bound) == ("Integer", 10)
    for name, value in ("BootRetryCount", 11), ("BootRetryCount", "5"), ("NumCores", 12), ("SerialNumber", "x" * 17):
        with pytest.raises(sushy.exceptions.BadRequestError, match=name):
            bios.set_attributes({name: value})
    bios.set_attributes({"BootRetryCount": 10, "QuietBoot": False})
    assert simulator.system().bios.pending_attributes == {"BootRetryCount": 10, "QuietBoot": False}


def test_firmware_and_virtual_media_must_be_there(simulator, served, tmp_path):
    def update(name):
        service = simulator.system().root.get_update_service()
        return service.simple_update(f"{served}/{name}", targets=[path_of(1)]).get_task().task_state.value

    for name in "bios-2.4.1.bin", "bmc.bin":
        (tmp_path / name).write_text("firmware")
    assert [update(name) for name in ("bios-2.4.1.bin", "bios-3.0.bin", "bmc.bin")] == [
        "Completed",
        "Exception",
        "Completed",
    ]
    system = simulator.system(1)
    assert (system.bios_version, system.managers[0].firmware_version) == ("1.0.0", "1.1.0")
    system.reset_system(sushy.ResetType.ON)
    assert [simulator.system(index).bios_version for index in (0, 1)] == ["1.0.0", "2.4.1"]
    with pytest.raises(sushy.exceptions.BadRequestError, match="status code 404"):
        system.virtual_media.get_members()[0].insert_media(f"{served}/absent.iso")


def test_bad_credentials_and_bad_requests_are_refused_and_change_nothing(simulator):
    for auth in (sushy.auth.BasicAuth, sushy.auth.SessionAuth):
        with pytest.raises(sushy.exceptions.AccessError):
            simulator.system(auth=auth, password="wrong")
    with pytest.raises(sushy.exceptions.ResourceNotFoundError):
        simulator.system(7)
    reset = f"{path_of(0)}/Actions/ComputerSystem.Reset"
    before = simulator.request("GET", path_of(0)).json()
    assert simulator.request("POST", reset, json={"ResetType": "On"}, auth=None).status_code == 401
    for content in ("{", "[]", '{"ResetType": "Sideways"}'):
        assert simulator.request("POST", reset, content=content).status_code == 400
    half_right = {"Boot": {"BootSourceOverrideTarget": "Cd", "BootSourceOverrideMode": "Tape"}}
    assert simulator.request("PATCH", path_of(0), json=half_right).status_code == 400
    assert simulator.request("GET", path_of(0)).json() == before


def test_state_faults_and_sessions_survive_a_restart(simulator):
    login = {"UserName": "admin", "Password": PASSWORD}
    session = simulator.request("POST", "/redfish/v1/SessionService/Sessions", json=login, auth=None).headers
    by_token = {"headers": {"X-Auth-Token": session["X-Auth-Token"]}, "auth": None}
    simulator.system().reset_system(sushy.ResetType.ON)
    fault = simulator.control.add_fault("node-1", FaultKind.DEPLOY_FAILS, seconds=3600, times=2)

    assert simulator.stop() == 0
    simulator.start()

    assert simulator.control.faults() == [fault]
    assert simulator.request("GET", path_of(0), **by_token).json()["PowerState"] == "On"
    assert simulator.request("DELETE", session["Location"], **by_token).status_code == 204
    assert simulator.request("GET", path_of(0), **by_token).status_code == 401


def test_state_survives_a_crash_and_a_second_simulator(simulator):
    simulator.system(1).reset_system(sushy.ResetType.ON)
    wait_for("a write", lambda: '"powered":true' in simulator.state_file.read_text(), timeout=60)
    second = subprocess.run(simulator.command, capture_output=True, text=True, timeout=120)
    assert (second.returncode, "already in use" in second.stderr) == (1, True)
    assert simulator.answers()

    simulator.process.kill()
    simulator.process.wait()
    simulator.start()
    assert simulator.control.power_states() == {"node-0": "off", "node-1": "on"}


def test_reload_adds_and_removes_nodes_and_refuses_a_bad_list(simulator):
    simulator.system(1).reset_system(sushy.ResetType.ON)
    simulator.configure(1, 2)
    simulator.control.reload()
    assert simulator.control.power_states() == {"node-1": "on", "node-2": "off"}

    simulator.configure(2, 2)
    with pytest.raises(UsageError, match="node-2 is used more than once"):
        simulator.control.reload()
    assert simulator.control.power_states() == {"node-1": "on", "node-2": "off"}


def test_faults_of_the_bmc_strike_one_node_until_they_end(simulator):
    control = simulator.control
    control.add_fault("node-0", FaultKind.BMC_DOWN, times=1)
    assert simulator.request("GET", path_of(1)).is_success
    with pytest.raises(httpx.TransportError):
        simulator.request("GET", path_of(0))
    assert control.faults() == []

    control.add_fault("node-0", FaultKind.BMC_SLOW, times=1, delay=0.5)
    started = time.monotonic()
    assert simulator.request("GET", path_of(0)).is_success
    assert time.monotonic() - started >= 0.5

    control.add_fault("node-0", FaultKind.POWER_STUCK)
    control.add_fault("node-0", FaultKind.BMC_UNAUTHORIZED)
    with pytest.raises(sushy.exceptions.AccessError, match="injected fault"):
        simulator.system(auth=sushy.auth.SessionAuth)
    assert len(control.clear_faults(kind=FaultKind.BMC_UNAUTHORIZED)) == 1
    for expected in ("off", "on"):
        simulator.system().reset_system(sushy.ResetType.ON)
        assert control.power_states()["node-0"] == expected
        control.clear_faults("node-0")

    with pytest.raises(UsageError, match="no simulated node named node-9"):
        control.add_fault("node-9", FaultKind.BMC_DOWN)
    with pytest.raises(UsageError, match="above zero"):
        control.add_fault("node-0", FaultKind.BMC_DOWN, times=0)


def test_a_restored_agent_obeys_only_its_token(simulator):
    simulator.stop()
    running = {"powered": True, "agent": {"ironic_uuid": uuid_of(5), "token": "secret", "awaits_ironic": False}}
    simulator.state_file.write_text(json.dumps({"format": 1, "nodes": {uuid_of(0): running}}))
    simulator.start()
    simulator.url = f"https://{ADDRESS}:{simulator.config['agent_port']}"

    def command(name, token="secret"):
        body = {"name": name, "params": {}}
        return simulator.request("POST", f"/{uuid_of(0)}/v1/commands/", params={"agent_token": token}, json=body)

    assert command("standby.power_off", token="wrong").status_code == 401
    assert command("standby.dance").status_code == 404
    assert command("clean.execute_clean_step").status_code == 400
    assert command("standby.power_off").json()["command_status"] == "SUCCEEDED"
    assert simulator.control.power_states()["node-0"] == "off"
    with pytest.raises(httpx.TransportError):
        command("standby.sync")
