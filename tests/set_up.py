"""`python -m tests.set_up`: installs the system packages that the checks need, with devenv's own installer."""

from devenv.backends import privileged
from devenv.backends.packages import missing_packages

if __name__ == "__main__" and (names := missing_packages(["lab", "checks"])):
    print("installing", *names)
    privileged.helper.call("packages", {"names": names}, timeout=3600)
