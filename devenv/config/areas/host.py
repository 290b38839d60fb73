import platform
from pathlib import Path
from typing import Literal

from devenv.config.declaring import Area, computed, derived, fixed_while_up, setting
from devenv.config.features import CONTAINERS, HOST_LAB
from devenv.config.values import Count, Positive, Seconds, Text, Word


def _usual_runtime() -> Literal["docker", "podman"]:
    try:
        return "docker" if platform.freedesktop_os_release()["ID"] in ("debian", "ubuntu") else "podman"
    except OSError:
        return "podman"


class HostSettings(Area):
    """Host"""

    working_dir: Path = fixed_while_up(
        derived(
            "$XDG_DATA_HOME/devenv/<lab>; /opt/metal3-dev-env in a host lab",
            lambda s: (
                s.xdg_data_home / "devenv" / s.devenv_lab
                if s.bootstrap_cluster == "embedded"
                else Path("/opt/metal3-dev-env")
            ),
            "Folder for the lab's disks, certificates, manifests and logs",
        )
    )
    devenv_cache_dir: Path = derived(
        "$XDG_CACHE_HOME/devenv", lambda s: s.xdg_cache_home / "devenv", "Downloads and built images, shared by labs"
    )
    container_runtime: Literal["docker", "podman"] = fixed_while_up(
        derived("docker on Debian and Ubuntu, else podman", lambda _: _usual_runtime(), "Container engine", CONTAINERS),
        HOST_LAB,
    )
    libvirt_default_uri: Text = fixed_while_up(
        setting("qemu:///system", "URI of your machine's libvirt daemon", HOST_LAB), HOST_LAB
    )
    ssh_key: Path = derived("~/.ssh/id_rsa", lambda s: s.home / ".ssh/id_rsa", "Private key for logging in to nodes")
    ssh_pub_key: Path = derived("$SSH_KEY.pub", lambda s: Path(f"{s.ssh_key}.pub"), "Public key installed on nodes")
    os_cloud: Word = computed("metal3", lambda _: "metal3")
    skip_retries: bool = setting(False, "Try each check of `verify` only once")
    test_time_interval: Seconds = setting(10, "If you set this or TEST_MAX_TIME, their product limits a `verify` check")
    test_max_time: Positive = setting(240, "A `verify` check may take this many times TEST_TIME_INTERVAL")
    bmo_rollout_wait: Count = setting(5, "Minutes that the Bare Metal Operator may take to roll out", HOST_LAB)
