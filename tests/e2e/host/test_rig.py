"""The rig keeps its promises to the machine that hosts it."""

from pathlib import Path

from tests.support.rig import public


def host_state():
    settings = ("vm/overcommit_memory", "kernel/panic", "kernel/hostname", "net/ipv4/ip_forward")
    return [Path("/proc/sys", name).read_text() for name in settings]


def test_a_machine_has_no_way_out_and_leaves_nothing(start_machine):
    before = host_state()
    machine = start_machine("docker", lab=False)
    empty = machine.snapshot()
    machine.run(["docker", "run", "--detach", "--name=left", f"{public.REGISTRY}/library/busybox", "sleep", "600"])
    machine.run(["ip", "link", "add", "left", "type", "bridge"])
    machine.run(["iptables", "-A", "INPUT", "-i", "left", "-j", "ACCEPT"])
    written = [Path(folder, machine.name) for folder in ("/etc", "/opt", "/root", "/run", "/tmp", "/usr", "/var")]
    machine.run(["touch", *written])

    changed = {subject for subject, lines in machine.snapshot().items() if lines != empty[subject]}
    assert changed == {"containers", "firewall", "links"}
    assert machine.run(["ip", "route", "show", "default"]).stdout == ""
    assert [path for path in written if path.exists()] == []

    cgroups = [Path(line) for line in (machine.state / "cgroups").read_text().splitlines()]
    assert any(list(folder.glob("docker/*/tasks")) for folder in cgroups)
    machine.stop()
    assert [path for path in (machine.state, *cgroups) if path.exists()] == []
    assert host_state() == before
