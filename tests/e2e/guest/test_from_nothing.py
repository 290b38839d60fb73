"""A fresh clone on a Debian 13 that has nothing of devenv's yet."""

import pytest

from tests.support.guest import disks
from tests.support.guest.machine import GuestLab, booted
from tests.support.labs import states

pytestmark = pytest.mark.matrix


def test_the_first_command_gives_a_lab_of_fake_nodes(tmp_path):
    with booted(disks.bare(), tmp_path) as guest, GuestLab(guest) as lab:
        assert guest.root("stat -fc %T /sys/fs/cgroup; aa-enabled").split() == ["cgroup2fs", "Yes"]
        assert guest.sh("command -v gcc git ip xorriso virsh", status=None).stdout == ""
        print(lab.run("up", "--platform", "fake", "--nodes", "3").stderr)
        guest.wait_until_logged_out()
        assert set(states(lab.json("status")).values()) == {"available"}
        # It has taken sudo to install Python's venv, and for nothing else.
        assert any("python3-venv" in call for call in guest.sudo_calls())
        assert not any("devenv.helper" in call for call in guest.sudo_calls())
