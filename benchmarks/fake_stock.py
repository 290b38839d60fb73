"""Turns a lab of fake nodes into the baseline: Ironic as it ships, sushy-tools' fake driver and upstream's fake-IPA.

fake-IPA's source comes from $DEVENV_TEST_CONTROLLERS/utility-images. Without it, the simulator stays.
"""

import os
from collections import Counter
from functools import partial
from pathlib import Path

import psutil

from devenv.backends.files import File, ensure_written
from devenv.backends.ironic_environment import ironic_environment
from devenv.backends.services import Service
from devenv.components.enrollment.wait_ironic import Enrollment
from devenv.components.nodes import bmc, fake_ipa
from devenv.components.nodes.fake import SIMULATOR
from devenv.engine.waiting import wait_for
from devenv.errors import DevenvError
from devenv.labs.embedded import ironic
from devenv.workflows import load
from devenv.workflows.target import Target
from tests.support.labs import CACHE

SETTINGS = {"SKIP_APPLY_BMH": "true", "DEVENV_CACHE_BMC_HASH": "false"}
# fake-IPA reports only once, and so must not come before sushy-tools has powered the node on, which takes up to 11 s.
# These are metal3-dev-env's times.
BOOT_TIMES = {"FAKE_IPA_MIN_BOOT_TIME": 20, "FAKE_IPA_MAX_BOOT_TIME": 30}
# In place of devenv's options for fake nodes, the one that fake-IPA cannot do without.
OPTIONS = "[agent]\nrequire_tls = false\n"


def start(lab):
    """The assembled lab, with no node enrolled yet, and what plays its nodes."""
    source = Path(os.environ.get("DEVENV_TEST_CONTROLLERS", "/nonexistent"), "utility-images/fake-ipa")
    if source.is_dir():
        lab.set(**BOOT_TIMES)
    lab.up()
    assembly = load.existing(Target(lab.name, environ=lab.environment))
    File(ironic.folder(assembly.lab) / "ironic-fake.conf", OPTIONS).write()
    old = psutil.Process(lab.pids()["ironic"])
    for process in [*old.children(recursive=True), old]:
        process.kill()  # The supervisor starts it again.
    wait_for("Ironic to restart", lambda: not old.is_running() and assembly.ironic.is_ready(), timeout=120)
    if not source.is_dir():
        return assembly, "the simulator"
    _replace_simulator(assembly, source)
    return assembly, "sushy-tools and fake-IPA"


def enrol(assembly):
    """As `devenv up` does, but going on without the nodes that fail. Returns how many became available."""
    try:
        Enrollment(assembly.registrar, assembly.lab.nodes).run()
    except DevenvError as error:
        print(f"  lost: {error.message[:600]}", flush=True)
    return Counter(node["provision_state"] for node in assembly.ironic.nodes().values())["available"]


def _replace_simulator(assembly, source):
    lab, services, home = assembly.lab, assembly.platform.services, bmc.sushy_folder(assembly.lab)
    environment = ironic_environment(CACHE, version=None, source=None, sushy_source=None, emulators=True)
    environment.ensure()
    python = environment.path / "bin/python"
    config = fake_ipa.config(lab, assembly.settings.ironic_cacert_file)
    services.remove(SIMULATOR)
    for change in bmc.ensure_redfish_certificate(lab):
        change.apply()
    for change in ensure_written([config, *fake_ipa.sushy_files(assembly.context, home)]):
        change.apply()
    imports = {"PYTHONPATH": source, "PYTHONDONTWRITEBYTECODE": "1"}
    services.restart(Service("fake-ipa", [python, "-m", "fake_ipa.main", "--config", config.path], imports))
    services.restart(Service("sushy-tools", [python, "-m", "sushy_tools.emulator.main", "--config", home / "conf.py"]))
    services.wait("sushy-tools", "the BMCs", partial(bmc.power_state, assembly.transport, lab.nodes[0]))
    with assembly.transport.http(fake_ipa.agents_origin(lab)) as agents:
        services.wait("fake-ipa", "the agents", partial(agents.get, "/"))
