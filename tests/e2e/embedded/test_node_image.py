"""The node image that an ordinary user builds, on a VM and without the controllers."""

import os
import subprocess

import pytest

from devenv.backends.boot_images.debian import Debian
from devenv.config.areas.images import BUILT_KUBERNETES
from tests.support.labs import CACHE, warm_cache
from tests.support.newcomer import APT, newcomer
from tests.support.workload import new_ssh_key, ssh_when_up

pytestmark = pytest.mark.matrix


def test_it_boots_runs_its_user_data_and_takes_a_login():
    settings = {"NUM_NODES": 1, "DEVENV_QUICK_RESET": "false", "IMAGE_USERNAME": "ops"}
    with (
        newcomer({*warm_cache(), Debian(CACHE).artifact.ensure()}) as user,
        user.lab("node-image", APT, **settings) as lab,
    ):
        lab.set(SSH_KEY=new_ssh_key(user.home))
        os.chown(lab.settings["SSH_KEY"], user.uid, -1)
        image = lab.run("image", "build").stdout.strip()
        assert "creating" not in lab.run("image", "build").stderr
        subprocess.run(["qemu-img", "check", "-q", image], check=True)
        lab.up()
        assert "has not been provisioned" in lab.run("ssh", "node-0", status=2).stderr

        lab.run("provision", "host", "node-0", "--image", image)
        ssh = ssh_when_up(lab, "node-0")
        assert ssh("id -un; hostname; echo $SHELL; sudo stat -c %U /usr/bin/sudo").split() == [
            "ops",
            "node-0",
            "/bin/bash",
            "root",
        ]
        assert ssh("sudo systemctl is-system-running --wait").strip() == "running"
        assert int(ssh("df --output=size -BG / | tail -1").strip(" G\n")) > 10
        assert ssh("kubeadm version -o short && /usr/sbin/keepalived --version").strip() == BUILT_KUBERNETES
        assert lab.run("ssh", "node-0", "--", "exit 7", status=7)
        assert "InsecureRequestWarning" not in lab.run("console", "node-0").stdout
