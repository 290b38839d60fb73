"""The clients that `exec` offers although the lab does not need them. They are fetched when they are first used."""

import re
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from devenv.backends import tools
from devenv.backends.cache import Artifact, fingerprint
from devenv.backends.python_environment import Uv, base_python
from devenv.backends.tools import Tool
from devenv.components import prepare
from devenv.components.controllers.clusterctl import program_of
from devenv.engine import Change, Step, Together, Work, scope
from devenv.errors import DevenvError, InterruptError
from devenv.model.controllers import CAPI
from devenv.model.lab import LabSpec
from devenv.resources import PINS
from devenv.workflows import running
from devenv.workflows.target import Target

STEP = "clients"
# These run the command that their arguments name.
WRAPPERS = {"sh", "bash", "zsh", "env", "time", "timeout", "watch", "xargs"}


def _of_openstack(name: str, lab: LabSpec) -> Tool:
    cache, lock = lab.settings.devenv_cache_dir, PINS / "clients.txt"

    def build(folder: Path) -> None:
        Uv(cache).create(folder)
        Uv(cache).install(folder, "--require-hashes", "--requirement", lock)
        (folder / "clients").mkdir()  # `bin` has a Python too, which must not get on the PATH.
        for program in "baremetal", "openstack":
            (folder / "clients" / program).symlink_to(f"../bin/{program}")

    folder = cache / "tools" / f"openstack-clients-{fingerprint(str(base_python()), lock)}"
    return Tool(folder / "clients" / name, Artifact("Ironic's clients", folder, build))


CLIENTS: dict[str, Callable[[LabSpec], Tool]] = {
    "baremetal": partial(_of_openstack, "baremetal"),
    "openstack": partial(_of_openstack, "openstack"),
    "clusterctl": program_of,
    "kustomize": lambda lab: tools.pinned_program("kustomize", lab.settings.devenv_cache_dir),
}


def folders_for(target: Target, lab: LabSpec, argv: Sequence[str], path: str) -> list[str]:
    """The additions to `path`, whose own programs win. A client that the command names is fetched now."""
    lacking = {name: tool(lab) for name, tool in CLIENTS.items() if not shutil.which(name, path=path)}
    words = re.findall(r"[\w./-]+", " ".join(argv)) if Path(argv[0]).name in WRAPPERS else argv[:1]
    if wanted := [tool for name, tool in lacking.items() if name in words and not _is_ready(tool)]:
        running.run(target, lab, [_step(wanted, is_needed=argv[0] in lacking)], logged=False)
    return list(dict.fromkeys(str(tool.path.parent) for tool in lacking.values() if _is_ready(tool)))


def fetching(lab: LabSpec) -> Step:
    names = [name for name in CLIENTS if name != "clusterctl" or CAPI in lab.controllers]
    return _step([CLIENTS[name](lab) for name in names if not shutil.which(name)], is_needed=False)


def _is_ready(tool: Tool) -> bool:
    return tool.artifact is None or tool.artifact.ready


def _step(wanted: Sequence[Tool], *, is_needed: bool) -> Step:
    def ensure(artifact: Artifact) -> None:
        try:
            artifact.ensure()
        except DevenvError as error:
            if is_needed or isinstance(error, InterruptError):
                raise
            scope.notice(f"`devenv exec` will lack {artifact.name}: {error.message}")

    def work() -> Work:
        missing = {tool.artifact.path: tool.artifact for tool in wanted if tool.artifact and not tool.artifact.ready}
        yield Together(Change("create", f"{one.name} in the cache", partial(ensure, one)) for one in missing.values())

    return Step(STEP, "prepare", work, timeout=prepare.SLOW_NETWORK_SECONDS)
