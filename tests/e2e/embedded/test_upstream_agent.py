"""The agent as a published or a local archive. The archive holds our own agent, as upstream's is out of reach."""

import filecmp
import tarfile

from devenv.backends import boot_images
from tests.support.labs import CACHE, Lab, warm_cache


def pack(path, stem, **parts):
    options = {"mode": "w:gz", "compresslevel": 1} if path.suffix == ".gz" else {"mode": "w"}
    with tarfile.open(path, **options) as archive:
        for part, file in parts.items():
            archive.add(file, f"{stem}.{part}")


def test_the_lab_serves_the_published_agent_or_the_local_one(tmp_path, served):
    warm_cache()
    agent = boot_images.small_agent(CACHE).path
    kernel, initramfs = agent / "ironic-python-agent.kernel", agent / "ironic-python-agent.initramfs"
    (local_kernel := tmp_path / "kernel").write_bytes(kernel.read_bytes() + b"local")
    pack(tmp_path / "ipa-centos9-master.tar.gz", "ipa-centos9-master", kernel=kernel, initramfs=initramfs)
    pack(tmp_path / "ironic-python-agent.tar", "ironic-python-agent", kernel=local_kernel, initramfs=initramfs)
    # The downloads land in a cache of this test's own, which borrows everything else.
    (cache := tmp_path / "cache").mkdir()
    for name in "tools", "ironic", "boot-images", "libvirt":
        (CACHE / name).mkdir(exist_ok=True)
        (cache / name).symlink_to(CACHE / name)

    with Lab(tmp_path, NUM_NODES=1, DEVENV_AGENT="upstream", IPA_BASEURI=served, DEVENV_CACHE_DIR=cache) as lab:
        in_the_lab = lab.working_dir / "ironic/html/images/ironic-python-agent.kernel"
        assert "ipa-centos9-master.tar.gz" in lab.run("configure").stderr
        assert filecmp.cmp(in_the_lab, kernel, shallow=False)
        assert "<memory unit='KiB'>4194304<" in lab.inside("virsh", "dumpxml", "node_0")

        lab.set(IPA_BASEURI=None, USE_LOCAL_IPA="true", LOCAL_IPA_PATH=tmp_path)
        lab.run("configure")
        assert filecmp.cmp(in_the_lab, local_kernel, shallow=False)
