import platform
from pathlib import Path
from typing import Literal

from devenv.config.declaring import Area, computed, derived, derived_path, fixed_while_up, setting
from devenv.config.features import CONTAINERS, HOST_LAB, Draft
from devenv.config.values import Minutes, Positive, Seconds, Text, Word


def _usual_working_dir(s: Draft) -> Path:
    return Path("/opt/metal3-dev-env") if HOST_LAB.in_use(s) else Path(s.xdg_data_home, "devenv", s.devenv_lab)


def _usual_runtime(_: Draft) -> Literal["docker", "podman"]:
    try:
        return "docker" if platform.freedesktop_os_release()["ID"] in ("debian", "ubuntu") else "podman"
    except OSError:
        return "podman"


class HostSettings(Area):
    """Host"""

    working_dir: Path = fixed_while_up(
        derived(
            "$XDG_DATA_HOME/devenv/<lab>; /opt/metal3-dev-env in a host lab",
            _usual_working_dir,
            "Folder for the lab's disks, certificates, manifests and logs",
        )
    )
    devenv_cache_dir: Path = derived_path("$XDG_CACHE_HOME/devenv", "Downloads and built images, shared by labs")
    devenv_debian_mirror: Text | None = setting(
        None, "Server from which the boot images get Debian's packages", unset="your apt's; else Debian's own"
    )
    container_runtime: Literal["docker", "podman"] = fixed_while_up(
        derived("docker on Debian and Ubuntu, else podman", _usual_runtime, "Container engine", CONTAINERS), HOST_LAB
    )
    libvirt_default_uri: Text = fixed_while_up(
        setting("qemu:///system", "URI of your machine's libvirt daemon", HOST_LAB), HOST_LAB
    )
    ssh_key: Path = derived_path("~/.ssh/id_rsa", "Private key for logging in to nodes")
    ssh_pub_key: Path = derived("$SSH_KEY.pub", lambda s: Path(f"{s.ssh_key}.pub"), "Public key installed on nodes")
    os_cloud: Word = computed("metal3", lambda _: "metal3")
    skip_retries: bool = setting(False, "Try each check of `verify` only once")
    test_time_interval: Seconds = setting(10, "If you set this or TEST_MAX_TIME, their product limits a `verify` check")
    test_max_time: Positive = setting(240, "A `verify` check may take this many times TEST_TIME_INTERVAL")
    bmo_rollout_wait: Minutes = setting(5, "Minutes that the Bare Metal Operator may take to roll out", HOST_LAB)
