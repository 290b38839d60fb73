"""The running guest. Each command is a login of its own over SSH."""

import contextlib
import shlex
import subprocess

from devenv.backends import machine
from devenv.backends.boot_images.debian import Debian
from devenv.backends.commands import run
from tests.support.guest import disks, mirror
from tests.support.guest.disks import MIRROR, USER
from tests.support.labs import CACHE, NOWHERE, SAFE_SETTINGS, AnyLab, eventually

# The options after the first three make an emulated kernel quicker.
KERNEL = "root=/dev/vda rw console=ttyS0 quiet mitigations=off norandmaps init_on_alloc=0 no_timer_check"
# Now and then one emulated processor runs code that the other is patching, and the kernel panics as it boots.
KERNEL += " panic=1"
SSH = "-F/dev/null", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=error"
SSH += ("-oServerAliveInterval=60",)  # Or a login would never notice that the guest has restarted.


class Guest:
    def __init__(self, disk, port):
        self._disk, self._port = disk, port

    def sh(self, script, *, user=USER, status=0, stdin=b"", timeout=5400):
        """The finished script, which must have ended with `status`; None accepts any."""
        argv = ["ssh", *SSH, "-i", self._disk / "key", f"-p{self._port}", f"{user}@127.0.0.1", f"umask 027; {script}"]
        done = subprocess.run(argv, input=stdin, capture_output=True, timeout=timeout)
        done.stdout, done.stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert status in (None, done.returncode), f"{script}: {done.returncode}\n{done.stdout}\n{done.stderr[-6000:]}"
        return done

    def root(self, script):
        return self.sh(script, user="root").stdout

    def sudo_calls(self):
        return [line for line in self.root("cat /var/log/sudo.log || true").splitlines() if "COMMAND=" in line]

    def wait(self, other_than=""):
        """Until it has booted, and not as the boot that has this id."""

        def has_booted():
            script = "systemctl is-system-running --wait >/dev/null; cat /proc/sys/kernel/random/boot_id"
            return self.sh(script, user="root", status=None, timeout=900).stdout not in ("", other_than)

        eventually(has_booted, 900, pause=3)

    def reboot(self):
        boot = self.root("cat /proc/sys/kernel/random/boot_id")
        self.sh("systemctl reboot", user="root", status=None)
        self.wait(other_than=boot)

    def wait_until_logged_out(self):
        """systemd has then ended all that was in the user's logins."""
        listing = f"ls /sys/fs/cgroup/*/user-$(id -u {USER}).slice || true"
        eventually(lambda: "session-" not in self.root(listing), 300, 2)


class GuestLab(AnyLab):
    """Its commands go through the clone's devenv-cli. Leaving the `with` block purges it."""

    def __init__(self, guest, **settings):
        self.guest = guest
        self.settings = SAFE_SETTINGS | {"DEVENV_DEBIAN_MIRROR": f"http://{NOWHERE}"} | settings

    def run(self, *arguments, status=0):
        variables = [f"{name}={value}" for name, value in self.settings.items()]
        return self.guest.sh(f"cd devenv; {shlex.join(['env', *variables, './devenv-cli', *arguments])}", status=status)


@contextlib.contextmanager
def booted(disk, folder, forwards=None):
    """`forwards` has more ports of this machine's loopback, by the port at which the guest finds them on MIRROR."""
    run(["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", disk / "disk", folder / "disk"])
    (debian := Debian(CACHE)).artifact.ensure()
    with mirror.serving_packages() as server:
        port = machine.free_port()
        network = ["user", "model=virtio", "restrict=on", f"hostfwd=tcp:127.0.0.1:{port}-10.0.2.15:22"]
        for inner, outer in ({80: server.server_port} | (forwards or {})).items():
            network.append(f"guestfwd=tcp:{MIRROR}:{inner}-cmd:{debian.boot}/bin/busybox nc 127.0.0.1 {outer}")
        argv = ["qemu-system-x86_64", "-machine", "q35", "-accel", "tcg", "-cpu", "Nehalem", "-smp", "2", "-m", "6G"]
        argv += ["-nodefaults", "-display", "none", "-serial", f"file:{folder}/console", "-device", "virtio-rng"]
        argv += ["-kernel", disk / "vmlinuz", "-initrd", disk / "initrd.img", "-append", KERNEL]
        argv += ["-drive", f"file={folder}/disk,if=virtio,cache=unsafe", "-nic", ",".join(network)]
        with subprocess.Popen(argv) as qemu:
            try:
                (guest := Guest(disk, port)).wait()
                guest.root("loginctl enable-linger root")  # Or each of root's logins would start a service manager.
                guest.sh("tar --extract", stdin=disks.checkout_archive())
                yield guest
            finally:
                qemu.kill()
