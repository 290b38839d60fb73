"""The end-to-end tests' search for leftovers finds them."""

import subprocess

import psutil
import pytest

from tests.support import leftovers
from tests.support.labs import Lab, as_root


def test_a_daemon_is_found_whatever_its_name(tmp_path):
    lab = Lab(tmp_path, "daemon-left")
    with leftovers.adopting_orphans():
        before = leftovers.snapshot(lab)
        daemon = psutil.Process(int(subprocess.check_output(["sh", "-c", "setsid sleep 600 >&- & echo $!"])))
        try:
            with pytest.raises(AssertionError, match="sleep 600"):
                leftovers.assert_none(lab, before, seconds=0)
        finally:
            daemon.kill()
        leftovers.assert_none(lab, before)


def test_a_mount_is_found_in_the_labs_folder_and_not_in_another_labs(tmp_path):
    for name in "ours", "theirs":
        (tmp_path / name).mkdir()
    ours, theirs = Lab(tmp_path / "ours", "mount-left"), Lab(tmp_path / "theirs", "mount-left")
    before = leftovers.snapshot(ours)
    as_root("mount", "-t", "tmpfs", "tmpfs", theirs.folder)
    try:
        leftovers.assert_none(ours, before)
        with pytest.raises(AssertionError, match="theirs"):
            leftovers.assert_none(theirs, before, seconds=0)
    finally:
        as_root("umount", theirs.folder)
