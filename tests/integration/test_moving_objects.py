"""Objects move between two real API servers. Copying and deleting by hand take the place of a clusterctl that dies."""

from functools import partial

import pytest

from devenv import config
from devenv.backends.kube import namespace, reference, secret
from devenv.core import facts
from devenv.engine import Step, runner, wait_for
from devenv.labs import factory
from devenv.labs.embedded.targets import SecondControlPlane
from devenv.model.controllers_manifest import definition, for_clusterctl
from devenv.workload.pivot import transfer
from tests.support.labs import Lab

API = "cluster.x-k8s.io/v1beta2"


def crd(kind):
    version = {"name": "v1beta2", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": "cluster.x-k8s.io", "scope": "Namespaced", "names": {"kind": kind, "plural": f"{kind.lower()}s"}}
    return for_clusterctl(definition(f"{kind.lower()}s.cluster.x-k8s.io") | {"spec": spec | {"versions": [version]}})


def run(work):
    runner.run([Step("test", "launch", work)], lambda event: None)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("moving"), NODES_PLATFORM="fake", NUM_NODES=0, DEVENV_QUICK_RESET="false") as lab:
        lab.up()
        ledger = facts.read_ledger(lab.ledger.parent)
        home = factory.assemble(config.restore(ledger.get(facts.SETTINGS), lab.environment), ledger)
        first = home.provider.management
        second = SecondControlPlane(home.context, first.transport, first.services, first.namespaces)
        run(next(second.steps()).work)
        for kubernetes in first.kubernetes, second.kubernetes:
            for kind in "Cluster", "Machine":
                kubernetes.apply(crd(kind))
                wait_for(kind, partial(kubernetes.path, API, kind), timeout=60)
        yield first.kubernetes, second.kubernetes


@pytest.mark.parametrize(("copied", "deleted"), [(0, 0), (1, 0), (3, 0), (3, 1), (3, 2), (3, 3)])
def test_wherever_a_move_dies_one_side_ends_whole_and_the_other_as_it_was(servers, copied, deleted):
    source, destination = servers
    place = f"moving-{copied}-{deleted}"
    held = {"namespace": place, "finalizers": ["devenv.test/held"]}
    objects = [
        reference(API, "Cluster", "one") | {"metadata": {"name": "one", **held}, "spec": {"paused": True}},
        reference(API, "Machine", "two") | {"metadata": {"name": "two", **held}, "spec": {}},
        secret("three", {"key": "value"}, **held),
    ]
    for kubernetes, own in (source, "left-behind"), (destination, "theirs"):
        kubernetes.apply(namespace(place))
        for name in own, "on-both-sides":
            kubernetes.apply(secret(name, {}, namespace=place))
    for item in objects:
        source.apply(item)
    moving = transfer.Transfer(source, destination, transfer.movable(source, destination, [place]))
    for item in objects[:copied]:
        destination.apply(item)
    for item in objects[::-1][:deleted]:
        source.patch(item, {"metadata": {"annotations": {transfer.ABOUT_TO_GO: ""}}})
        source.delete(item)

    assert moving.is_past_return() == bool(deleted)
    run(moving.ensure_completed if deleted else moving.ensure_undone)

    winner, loser = (destination, source) if deleted else (source, destination)
    assert [item for item in objects if loser.current(item)] == []
    assert [item for item in map(winner.current, objects) if not item or "deletionTimestamp" in item["metadata"]] == []
    assert not transfer.is_paused(winner.current(objects[0]))
    for kubernetes, own in (source, "left-behind"), (destination, "theirs"):
        assert all(kubernetes.get("v1", "Secret", name, place) for name in (own, "on-both-sides"))
