"""Building a checkout's own Go packages, with the user's Go and its caches."""

from pathlib import Path

from devenv.backends.commands import find_program, run
from devenv.errors import HostError

SECONDS_FOR_A_COLD_BUILD = 3600


def require_go(purpose: str) -> None:
    if not find_program("go"):
        raise HostError(f"Go is not installed, and is needed to build {purpose}", hint="Put `go` on your PATH.")


def build(package: Path, output: Path, *, cgo: bool = False, plugin: bool = False) -> None:
    """Build a package. `output` is replaced only if the build succeeds."""
    flags = ["-buildmode=plugin"] if plugin else []
    if "-mod=mod" in run(["go", "env", "GOFLAGS"], cwd=package):  # It would let Go rewrite go.mod.
        flags.append("-mod=readonly")
    environment = {"CGO_ENABLED": str(int(cgo)), "GOOS": "", "GOARCH": ""}
    run(["go", "build", *flags, "-o", output, "."], cwd=package, env=environment, timeout=SECONDS_FOR_A_COLD_BUILD)
