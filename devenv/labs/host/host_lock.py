"""A machine has one set of upstream's names and addresses, and so one host lab."""

import os
from collections.abc import Iterator
from pathlib import Path

from devenv.backends import privileged
from devenv.backends.files import make_public_folder
from devenv.engine.steps import Change, Step, Work
from devenv.errors import UsageError
from devenv.helper import tenancy
from devenv.phases import folder, sites
from devenv.phases.host import resources
from devenv.phases.host.part import HostPart

FIXED_WHILE_UP = ("container_runtime", "libvirt_default_uri")


class Tenancy(HostPart):
    def steps(self) -> Iterator[Step]:
        yield Step("machine", "configure", self.root_work, ("engine",))

    def refuse(self) -> None:
        tenant = tenancy.tenant()
        if tenant and tenant["label"] != self.site.label:
            raise UsageError(
                f"this machine already has a host lab: {tenant['lab']}, of the user {tenant['user']}",
                hint=f"Remove it with `devenv down --lab {tenant['lab']}`, or make this one with `--cluster embedded`.",
            )
        if tenant and (before := sites.stored_site(self.site.ledger)):
            for name in FIXED_WHILE_UP:
                if (old := getattr(before.settings, name)) != getattr(self.settings, name):
                    raise UsageError(f"lab {self.lab.name} is up with {name.upper()}={old}", hint="Run `devenv down`.")

    def root_work(self) -> Work:
        site = self.site
        is_ours = tenancy.tenant().get("label") == site.label and site.ledger.owns(resources.TENANCY, site.label)
        if not is_ours or not site.layout.root.exists() or self._new_logs():
            yield Change("create", "this machine's host lab", self._take)

    def _new_logs(self) -> list[Path]:
        """Made for the user, or libvirt would keep them for root."""
        logs = filter(None, map(self.site.platform.console_log, self.lab.nodes))
        return [log for log in logs if not (os.path.lexists(log) or self.site.ledger.owns(folder.KEEPSAKE, log))]

    def _take(self) -> None:
        site, root, logs = self.site, self.site.layout.root, self._new_logs()
        site.ledger.claim(resources.TENANCY, site.label)
        folder.claim(site.ledger, site.layout)
        for log in logs:
            site.ledger.claim(folder.KEEPSAKE, log)
        nearest = next(path for path in (root, *root.parents) if path.exists())
        tenant = {"label": site.label, "lab": self.lab.name, "user": self.settings.user, "working_dir": str(root)}
        request = {
            "tenant": tenant | {"libvirt": self.settings.libvirt_default_uri, **site.runtime.address},
            "folders": [] if os.access(nearest, os.W_OK) else [str(root)],
            "files": list(map(str, logs)),
        }
        privileged.helper.call("tenancy", request | {"uid": os.getuid(), "gid": os.getgid()})
        make_public_folder(root)
