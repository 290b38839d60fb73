"""The user's proxies, which never carry a request for one of the lab's addresses."""

import contextlib

from devenv.backends import commands
from devenv.model.lab import LabSpec

OF_THE_NETWORK = "SSL_CERT_FILE", "GITHUB_TOKEN"


def proxies(lab: LabSpec, *also: str) -> dict[str, str]:
    """For another program's environment. `also` are more addresses to exempt."""
    settings = lab.settings
    if not settings.proxies:
        return {}
    subnets = [settings.bare_metal_provisioner_network, *(s.cidr for net in lab.networks for s in net.subnets)]
    addresses = [lab.ironic_address, settings.bare_metal_provisioner_ip, lab.bmc_host]
    direct = settings.no_proxy, "localhost,127.0.0.1", *addresses, *subnets, *also
    exempt = ",".join(map(str, filter(None, direct)))
    return settings.proxies | {"NO_PROXY": exempt, "no_proxy": exempt}


def using_proxies(lab: LabSpec) -> contextlib.AbstractContextManager[None]:
    """For our own downloads, and the programs that we start. The variables may have come from a config file."""
    given = {name: lab.settings.variables.get(name) for name in OF_THE_NETWORK}
    given["DEVENV_DEBIAN_MIRROR"] = lab.settings.devenv_debian_mirror
    return commands.adding(proxies(lab) | {name: text for name, text in given.items() if text})
