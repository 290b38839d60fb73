"""The agent as a published or a local archive. The archive holds our own agent, as upstream's is out of reach."""

import tarfile

from devenv.backends import boot_images
from tests.labs import CACHE, Lab, warm_cache


def pack(path, stem):
    warm_cache()
    agent = boot_images.small_agent(CACHE).path
    options = {"mode": "w:gz", "compresslevel": 1} if path.suffix == ".gz" else {"mode": "w"}
    with tarfile.open(path, **options) as archive:
        for part in "kernel", "initramfs":
            archive.add(agent / f"ironic-python-agent.{part}", f"{stem}.{part}")
    return (agent / "ironic-python-agent.kernel").read_bytes()


def test_the_lab_serves_the_published_agent_or_the_local_one(tmp_path, served):
    kernel = pack(tmp_path / "ipa-centos9-master.tar.gz", "ipa-centos9-master")
    pack(tmp_path / "ironic-python-agent.tar", "ironic-python-agent")
    # The downloads land in a cache of this test's own, which borrows everything else.
    (cache := tmp_path / "cache").mkdir()
    for name in "tools", "ironic", "boot-images", "libvirt":
        (CACHE / name).mkdir(exist_ok=True)
        (cache / name).symlink_to(CACHE / name)

    with Lab(tmp_path, NUM_NODES=1, DEVENV_AGENT="upstream", IPA_BASEURI=served, DEVENV_CACHE_DIR=cache) as lab:
        in_the_lab = lab.working_dir / "ironic/html/images/ironic-python-agent.kernel"
        assert "ipa-centos9-master.tar.gz" in lab.run("configure").stderr
        assert in_the_lab.read_bytes() == kernel
        assert "<memory unit='KiB'>4194304<" in lab.inside("virsh", "dumpxml", "node_0")

        in_the_lab.write_bytes(b"stale")
        lab.set(IPA_BASEURI=None, USE_LOCAL_IPA="true", LOCAL_IPA_PATH=tmp_path)
        lab.run("configure")
        assert in_the_lab.read_bytes() == kernel
