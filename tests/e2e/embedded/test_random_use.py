"""Random things happen to a real lab. Then `up`, and at most the remedy that it prints, must make the lab ready."""

import json
import os
import re
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from devenv.backends.services import Services
from tests.support import metal3_controllers, remedies, widgets
from tests.support.labs import Lab, as_root, eventually, states
from tests.support.workload import begin_to_provision, nodes_with_an_image

SEED = int(os.environ.get("DEVENV_TEST_SEED", "47"))
MOST_NODES = 4
SHORT_TIMEOUTS = "[conductor]\npower_state_change_timeout = 10\n[redfish]\nconnection_attempts = 1\n"
FAULTS = ("deploy-fails", "clean-fails", "inspect-fails", "bmc-unauthorized", "bmc-down", "power-stuck", "agent-silent")
SERVICES = ("ironic", "simulator", "etcd", "kube-apiserver", "portal", "gateway", "bmo", "supervisor")
EDITS = {
    "mac": ("bmh", "{}", {"spec": {"bootMACAddress": "00:00:00:00:00:01"}}),
    "credentials": ("bmh", "{}", {"spec": {"bmc": {"credentialsName": "absent"}}}),
    "offline": ("bmh", "{}", {"spec": {"online": False}}),
    "pause": ("bmh", "{}", {"metadata": {"annotations": {"baremetalhost.metal3.io/paused": ""}}}),
    "detach": ("bmh", "{}", {"metadata": {"annotations": {"baremetalhost.metal3.io/detached": ""}}}),
    "password": ("secret", "{}-bmc-secret", {"stringData": {"password": "wrong"}}),
}
any_node = st.integers(0, MOST_NODES - 1)


class UsedLab(RuleBasedStateMachine):
    """Each sequence begins with the ready lab that the one before has left. Any action but `up` may fail."""

    def __init__(self, lab, tally):
        super().__init__()
        self.lab, self.tally, self.has_bmo = lab, tally, lab.settings["DEVENV_CONTROLLERS"] == "bmo"
        self.services = Services(lab.sandbox(), lab.working_dir / "logs")
        self.count = lab.settings["NUM_NODES"]
        self.deployed = self.running_an_image()
        self.is_spoilt = False

    def running_an_image(self):
        return {name for name, state in states(self.lab.json("status")).items() if state in ("active", "provisioned")}

    def did(self, action, *details):
        print("did:", action, *details, flush=True)
        self.tally[action] += 1

    def name(self, node):
        return f"node-{node % self.count}"

    def kubectl(self, *arguments):
        return self.lab.kubectl(*arguments, "--request-timeout=5s", status=None)

    def signal(self, name, service):
        pids = {one.name: one.pid for one in self.services.statuses()}
        if pid := (pids | {"supervisor": self.services.sandbox.places.init_pid()}).get(service):
            as_root("sh", "-c", f"kill -{name} {pid} || true")

    @rule()
    def grow(self):
        if self.count < MOST_NODES:
            self.did("grow")
            self.converge(self.count + 1)

    @rule()
    def shrink(self):
        if self.count > 1:
            self.did("shrink")
            self.converge(self.count - 1)

    @rule(node=any_node, to_the_end=st.booleans())
    def provision(self, node, to_the_end):
        self.did("provision", name := self.name(node), to_the_end)
        if not to_the_end:
            begin_to_provision(self.lab, name)
        elif self.lab.run("provision", "host", name, status=None).returncode == 0:
            eventually(lambda: name in nodes_with_an_image(self.lab))
            self.deployed.add(name)

    @rule(node=any_node)
    def deprovision(self, node):
        self.did("deprovision", name := self.name(node))
        if self.lab.run("deprovision", "host", name, status=None).returncode != 2:
            self.deployed.discard(name)

    @rule(node=any_node, kind=st.sampled_from(FAULTS), once=st.booleans())
    def fault(self, node, kind, once):
        self.did("fault", name := self.name(node), kind, once)
        self.lab.run("fault", "add", name, kind, *(["--times", "1"] if once else []), status=None)

    @rule(node=any_node, what=st.sampled_from(list(EDITS)))
    def edit(self, node, what):
        self.did("edit", name := self.name(node), what)
        kind, pattern, changes = EDITS[what]
        self.kubectl("patch", kind, pattern.format(name), "--type=merge", f"--patch={json.dumps(changes)}")

    @rule(node=any_node, kind=st.sampled_from(["bmh", "secret", "namespace"]))
    def delete(self, node, kind):
        self.did("delete", kind, name := self.name(node))
        self.kubectl("delete", "--wait=false", kind, {"bmh": name, "secret": f"{name}-bmc-secret"}.get(kind, "metal3"))
        if self.has_bmo:  # To BMO, deleting a host is the request to wipe it.
            self.deployed -= {"bmh": {name}, "secret": set(), "namespace": self.deployed}[kind]

    @rule(service=st.sampled_from(SERVICES))
    def freeze(self, service):
        self.did("freeze", service)
        self.signal("STOP", service)

    @rule(service=st.sampled_from(SERVICES[:-1]))
    def kill(self, service):
        self.did("kill", service)
        self.signal("KILL", service)

    @rule()
    def reboot(self):
        self.did("reboot")
        if self.services.sandbox.running:
            self.lab.reboot()

    def teardown(self):
        if not self.is_spoilt:
            self.did("sequence")
            self.converge(self.count)
            self.lab.run("fault", "clear")
            for mark in "paused", "detached":
                self.lab.kubectl("annotate", "bmh", "--all", f"baremetalhost.metal3.io/{mark}-")
            self.converge(self.count)

    def converge(self, count):
        lab, self.is_spoilt = self.lab, True
        lab.set(NUM_NODES=count)
        done = lab.run("up", status=None)
        if done.returncode == 2 and count < self.count and f"node-{count}" in done.stderr:
            self.did("refused shrink")
            lab.set(NUM_NODES=(count := self.count))
            done = lab.run("up", status=None)
        if done.returncode == 2 and (forgotten := re.findall(r"(node-\d) may hold .* does not know", done.stderr)):
            assert not self.deployed & set(forgotten), done.stderr
            self.did("recreate", *forgotten)
            done = lab.run("up", "--recreate", status=None)
        if done.returncode:
            self.did("remedy", done.stderr[-2500:])
            remedies.follow(lab, done.stderr)
        self.count, status = count, lab.json("status")
        # A fault may strike again at any moment.
        assert status["ready"] or json.loads(lab.run("fault", "list", "--json").stdout)["faults"], status["problems"]
        assert self.deployed <= nodes_with_an_image(lab)
        assert self.deployed <= self.running_an_image() or not status["ready"]
        self.is_spoilt = False


def use_at_random(lab, sequences, steps):
    (options := lab.folder / "short-timeouts.conf").write_text(SHORT_TIMEOUTS)
    lab.set(NUM_NODES=2, DEVENV_IRONIC_CONFIG=options)
    lab.up()
    lab.run("provision", "host", "node-1")
    eventually(lambda: nodes_with_an_image(lab))
    tally = Counter()
    # Without shrinking, which would take days on a real lab. The output lists what was done.
    limits = {
        "phases": [Phase.generate],
        "deadline": None,
        "database": None,
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(
        seed(SEED)(lambda: UsedLab(lab, tally)),
        settings=settings(max_examples=sequences, stateful_step_count=steps, derandomize=False, **limits),
    )
    print(f"seed {SEED}: {dict(tally)}")
    assert tally["sequence"] >= sequences


def test_a_few_sequences(tmp_path):
    with Lab(tmp_path, NODES_PLATFORM="fake") as lab:
        use_at_random(lab, sequences=2, steps=4)


@pytest.mark.matrix
def test_many_sequences_without_controllers(tmp_path):
    with Lab(tmp_path, NODES_PLATFORM="fake") as lab:
        use_at_random(lab, sequences=20, steps=6)


@pytest.mark.matrix
@pytest.mark.skipif(not metal3_controllers.FOLDER, reason=metal3_controllers.WHY_NOT)
def test_many_sequences_with_bmo(tmp_path):
    with widgets.small_lab(tmp_path, DEVENV_CONTROLLERS="bmo", **metal3_controllers.real_settings()) as lab:
        use_at_random(lab, sequences=20, steps=6)
