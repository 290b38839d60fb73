"""The story of a VM, from logs in the formats of the programs that a lab of fake nodes lacks."""

import io
import tarfile
from types import SimpleNamespace

from devenv.model.layout import Layout
from devenv.workflows import load
from devenv.workflows.target import Target
from devenv.workflows.tracing.reading import Reading
from devenv.workflows.tracing.retelling import Retelling
from devenv.workflows.tracing.subject import Subject

EARLIER = "c3f5b07f-150b-4cdf-839a-80d5f2242a00"


def test_a_vms_story_is_found_by_its_mac_its_lease_and_its_earlier_uuid(tmp_path):
    lab = load.wanted(Target("story", flags={"NUM_NODES": "11"}, environ={"HOME": str(tmp_path)}))[0].lab
    node, other, layout = lab.node("node-1"), lab.node("node-10"), Layout(tmp_path)
    system, day = f"/redfish/v1/Systems/{node.uuid}", "2026-03-01T10:00"
    texts = {
        "bmo": f"""
            {day}:01.0Z {{"ts":1,"msg":"setting provisioning id","host":"a~node-1","ID":"{EARLIER}"}}
            {day}:01.0Z {{"ts":1,"msg":"registering host in ironic","host":"a~node-10"}}""",
        "sushy-tools": f"""
            {day}:02.0Z 10.0.0.1 - - [01/Mar/2026 10:00:02] "GET {system} HTTP/1.1" 200 -
            {day}:03.0Z 10.0.0.1 - - [01/Mar/2026 10:00:03] "\x1b[35mPATCH {system} HTTP/1.1\x1b[0m" 204 -""",
        "dnsmasq": f"""
            {day}:04.0Z dnsmasq-dhcp: DHCPACK(eth0) 172.22.0.5 {node.mac}
            {day}:04.0Z dnsmasq-dhcp: DHCPACK(eth0) 172.22.0.55 {other.mac}""",
        "httpd": f"""
            {day}:05.0Z 172.22.0.5 - - [01/Mar/2026:10:00:05 +0000] "GET /boot.ipxe HTTP/1.1" 200
            {day}:05.0Z 172.22.0.55 - - [01/Mar/2026:10:00:05 +0000] "GET /other.ipxe HTTP/1.1" 200""",
        "ironic": f"{day}:07.0Z 2026-03-01 10:00:07.0 1 ERROR ironic.conductor [-] {EARLIER} failed",
    }
    (layout.logs / "agent").mkdir(parents=True)
    said = b"2026-03-01 10:00:06.000 9 ERROR ironic_python_agent.hardware [-] no such disk\n"
    for label in "cleaning", "deploy":
        with tarfile.open(layout.logs / f"agent/{EARLIER}_{label}.tar.gz", "w:gz") as archive:
            (entry := tarfile.TarInfo("var/log/ironic-python-agent.log")).size = len(said)
            archive.addfile(entry, io.BytesIO(said))

    def fetcher(text):
        return lambda stamped: "".join(f"{line.strip()}\n" for line in text.splitlines())

    provider = SimpleNamespace(logs=lambda: {name: fetcher(text) for name, text in texts.items()})
    reading = Reading(SimpleNamespace(provider=provider, layout=layout), subject := Subject(node))
    assert [(one.source, one.text) for one in Retelling(subject, everything=False).entries(reading.news())] == [
        ("bmc", '"PATCH /redfish/v1/Systems/node-1 HTTP/1.1" 204 -'),
        ("dhcp", f"dnsmasq-dhcp: DHCPACK(eth0) 172.22.0.5 {node.mac}"),
        ("http", '"GET /boot.ipxe HTTP/1.1" 200'),
        ("agent", "no such disk"),
        ("ironic", "node-1 failed"),
    ]
    assert reading.news() == []
