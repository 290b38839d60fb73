"""`e2e bmo`: the Bare Metal Operator's suite, against BMO built from the same checkout, on an embedded lab."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from devenv.backends import commands, go
from devenv.components.nodes.bmc_lists import BmcLists
from devenv.core import Assembly, kinds
from devenv.documents import SuiteResult
from devenv.engine import Step, Wait, only
from devenv.errors import HostError, UsageError
from devenv.suites import ginkgo
from devenv.suites.bmo_supplies import CONFIG, Supplies, public_of, suite_key
from devenv.suites.run import SETTING, Pass, Run, has_own_lab, require_fit_for_results, with_flags
from devenv.workflows import down, env, load, restore, running, up
from devenv.workflows.target import Target

SUITE = "bmo"
FAKE_NODES = 16  # More than the specs that can run, so that none waits for another.
INSPECTION_NODES = 4  # Of those, the share of the second pass.
NEEDS_OWN_IRONIC = "it runs only if the suite has deployed Ironic itself, in pods"
LEFT_OUT = {
    "upgrade": "it deploys published releases of BMO and Ironic, in pods",
    "metrics-service": "it starts a pod",
    "baremetalswitch": "it needs a BMO that is set up for Ironic's networking service",
    "firmware": NEEDS_OWN_IRONIC,
    "firmware-components": NEEDS_OWN_IRONIC,
    "force-detach": NEEDS_OWN_IRONIC,
    "network-data": NEEDS_OWN_IRONIC,
}
LEFT_OUT_ON_FAKE_NODES = {"automated-cleaning": "it logs in to the node, and so needs a VM"}
FLAGS = {
    SETTING: SUITE,
    "BOOTSTRAP_CLUSTER": "embedded",
    "DEVENV_CONTROLLERS": "bmo",
    "BMO_RUN_LOCAL": "true",
    "SKIP_APPLY_BMH": "true",
    # The specs expect /dev/vda and /dev/vdb. The second is too small to be taken for the root disk.
    "VM_DISK_BUS": "virtio",
    "VM_DATA_DISKS": "1G",
}
# The spec of inspection looks for these among the agent's kernel arguments.
KERNEL_MARKS = "nofb bmo-e2e-kernel-params-ok"
# Run at once in one namespace, a spec of inspection finds the Secret that it needs to be missing. Without
# NAMESPACE_SCOPED those specs get a namespace each, but other specs then delete the one that they share.
PASSES = ("!inspection", {"NAMESPACE_SCOPED": "true"}), ("inspection", {"NAMESPACE_SCOPED": "false"})


def run(target: Target, arguments: Sequence[str] = (), output: Path | None = None) -> SuiteResult:
    label_filter, arguments = ginkgo.split_label_filter(arguments)
    before = load.existing(target) if has_own_lab(target, SUITE) else None
    key = suite_key(before)
    target = with_flags(target, _flags(target, key))
    # BMO's own default, one host at a time for each core, would keep most specs waiting.
    target = replace(target, environ={"BMO_CONCURRENCY": str(FAKE_NODES), **target.environ})
    wanted, _ = load.wanted(target)
    checkout, results = wanted.settings.bmopath, (output or wanted.layout.root / "results").absolute()
    _validate(wanted, results)

    running.run(
        target, wanted.lab, [Step("suite", "prepare", only(Wait(_compile, checkout)), timeout=3600)], logged=False
    )
    if before and before.settings.nodes_platform != wanted.settings.nodes_platform:
        down.down(target)
    elif before:
        restore.reset(target)
    up.up(target, recreate=True)

    with running.changing(target):
        supplies = Supplies(assembly := load.existing(target), key)
        running.run(target, assembly.lab, [Step("suite", "launch", supplies.ensure_made)])
        left_out = LEFT_OUT | ({} if assembly.lab.has_vms else LEFT_OUT_ON_FAKE_NODES)
        this = Run(target, SUITE, results, left_out)
        if not output:
            assembly.ledger.claim(kinds.RETAINED_PATH, this.folder)
        # Both passes build the same file and remove it at their end, so a first pass that is short must run alone.
        overlap = len(assembly.lab.nodes) >= 2 * INSPECTION_NODES and not (label_filter or arguments)
        return this.through(_passes(target, supplies, this, label_filter, arguments, overlap), overlap=overlap)


def _passes(
    target: Target, supplies: Supplies, this: Run, label_filter: str, arguments: Sequence[str], overlap: bool
) -> Iterator[Pass]:
    assembly = supplies.assembly
    # Ginkgo runs what matches any --focus, and the Makefile's own would match every spec.
    focus, arguments = ginkgo.take("focus", arguments)
    bmcs, count = BmcLists(assembly.context).of_bmo, len(assembly.lab.nodes)
    shares = [(bmcs, count)] * 2
    if overlap:
        shares = [(bmcs, count - INSPECTION_NODES), (supplies.bmcs_backwards, INSPECTION_NODES)]
    for number, (labels, variables) in enumerate(PASSES if count > 1 else [("", {})], 1):
        bmcs, nodes = shares[number - 1]
        # The Makefile puts a `!` before these, which takes only the first.
        terms = " || ".join(this.left_out), labels, label_filter
        quoted = {
            "GINKGO_SKIP_LABELS": " && ".join(f"({term})" for term in terms if term),
            "GINKGO_FOCUS": "|".join(focus),
            "ARTIFACTS": this.artifacts,
            "E2E_CONF_FILE": supplies.config,
            "E2E_BMCS_CONF_FILE": bmcs,
        }
        make = ["make", "--no-print-directory", "-C", str(assembly.settings.bmopath), "test-e2e", "GINKGO_NOCOLOR=true"]
        make += [f"{name}={ginkgo.as_quoted(value)}" for name, value in quoted.items()]
        make += [f"GINKGO_NODES={nodes}", f"GINKGO_ARGS={ginkgo.as_words(arguments, number)}"]
        yield env.inside(target, assembly, make, supplies.variables() | variables, [supplies.programs])


def _flags(target: Target, key: Ed25519PrivateKey) -> dict[str, str]:
    usual = {"NODES_PLATFORM": "fake", "BMC_DRIVER": "redfish-virtualmedia", "IRONIC_KERNEL_PARAMS": "console=ttyS0"}
    flags = {name: load.given(target, name).get(name) or value for name, value in usual.items()}
    if flags["NODES_PLATFORM"].lower() == "fake":
        return FLAGS | flags | {"NUM_NODES": str(FAKE_NODES)}
    flags["IRONIC_KERNEL_PARAMS"] += f' {KERNEL_MARKS} sshkey="{public_of(key)}"'
    return FLAGS | flags | {"NUM_NODES": "2"}


def _validate(wanted: Assembly, results: Path) -> None:
    settings = wanted.settings
    if not (settings.bmopath / CONFIG).is_file():
        raise UsageError(
            f"{settings.bmopath} lacks {CONFIG}", hint="Set BMOPATH to a checkout of the Bare Metal Operator."
        )
    if settings.nodes_platform == "baremetal" or not wanted.lab.nodes:
        raise UsageError("the suite needs at least one VM or fake node", hint="Use --platform fake or libvirt.")
    if settings.bare_metal_provisioner_network.version != 4 and wanted.lab.has_vms:
        raise UsageError("the suite can log in to VMs only over IPv4")
    go.require_go("BMO and its suite")
    if not commands.find_program("make"):
        raise HostError("make is not installed, and is needed to run the suite", hint="Install GNU make.")
    require_fit_for_results(results)


def _compile(checkout: Path) -> None:
    """Here, where Go can download, and before the lab is touched. In the lab, Ginkgo finds it all in Go's cache."""
    commands.run(["make", "tools/bin/ginkgo"], cwd=checkout, timeout=go.SECONDS_FOR_A_COLD_BUILD)
    argv = "go", "test", "-c", "-tags=e2e,vbmctl", "-o", os.devnull, "."
    as_the_makefile = {"GOFLAGS": ""}
    commands.run(argv, cwd=checkout / "test/e2e", env=as_the_makefile, timeout=go.SECONDS_FOR_A_COLD_BUILD)
