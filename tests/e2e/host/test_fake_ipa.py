"""Upstream's fake-IPA, in a kind lab."""

from tests.support import published_train
from tests.support.labs import changed_steps, states
from tests.support.rig import fixtures


@published_train.needs_programs
def test_fake_ipa_completes_an_inspection(lab):
    image = fixtures.fake_ipa_image(published_train.CONTROLLERS / "utility-images/fake-ipa")
    lab.set(NODES_PLATFORM="fake", NUM_NODES=2, FAKE_IPA_IMAGE=lab.machine.publish("metal3-io/fake-ipa", image))
    before = lab.machine.snapshot()
    assert states(lab.up()) == {"node-0": "available", "node-1": "available"}
    assert {"fake-ipa", "sushy-tools"} < lab.containers()
    assert lab.run("logs", "httpd").stdout.count('continue_inspection HTTP/1.1" 202') == 2
    assert changed_steps(lab.up()) == set()
    lab.run("down")
    assert lab.machine.snapshot() == before
