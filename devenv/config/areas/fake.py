from pathlib import Path
from typing import Annotated, Any

from devenv.config.declaring import Area, derived, derived_path, setting
from devenv.config.features import EMBEDDED, FAKE, FAKE_IPA, WORKLOAD, Draft
from devenv.config.values import GuestPath, Image, Seconds, Spelled


def _shortest_boot(s: Draft) -> Any:
    usual = 0 if EMBEDDED.in_use(s) else 20
    return min(usual, s.fake_ipa_max_boot_time) if "FAKE_IPA_MAX_BOOT_TIME" in s.given else usual


class FakeSettings(Area):
    """Fake nodes"""

    fake_ipa_min_boot_time: Seconds = derived(
        "0; 20 in a host lab", _shortest_boot, "Shortest time that a fake agent takes to boot", FAKE
    )
    fake_ipa_max_boot_time: Seconds = derived(
        "0; 30 in a host lab",
        lambda s: max(0 if EMBEDDED.in_use(s) else 30, s.fake_ipa_min_boot_time),
        "Longest time that a fake agent takes to boot",
        FAKE,
    )
    fake_ipa_insecure: Annotated[bool, Spelled("True", "False")] = setting(
        False, "Let the fake agents skip checking Ironic's certificate", FAKE
    )
    fake_ipa_image: Image | None = setting(None, "Run this fake-IPA image in place of the simulator", FAKE_IPA)
    fake_ipa_cafile: GuestPath = setting("/root/cert/ironic-ca.crt", "Path of Ironic's CA inside fake-IPA", FAKE_IPA)
    fake_nodes_file: Path = derived_path("$WORKING_DIR/fake_nodes.json", "Where nodes are listed", FAKE_IPA)
    fkas_image: Image = derived(
        "$CONTAINER_REGISTRY/metal3-io/metal3-fkas, with the train's tag",
        lambda s: f"{s.container_registry}/metal3-io/metal3-fkas:{s.pins['fkas']}".removesuffix(":latest"),
        "Image of FKAS, which simulates the API server of a workload cluster",
        WORKLOAD,
    )
    fkas_binary: Path | None = setting(None, "In an embedded lab, run FKAS's server from this binary", WORKLOAD)
    fkas_reconciler_binary: Path | None = setting(None, "In an embedded lab, the binary of FKAS's reconciler", WORKLOAD)
