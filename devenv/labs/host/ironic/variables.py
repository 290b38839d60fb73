"""The lab's Ironic, as the variables of upstream's image, wherever that image runs."""

from urllib.parse import urlsplit

from devenv.config.features import FAKE_IPA, IRONIC_CONTAINERS
from devenv.config.ironic_image import OPTION_OF
from devenv.core.credentials import ramdisk_ssh_key
from devenv.model.lab import LabSpec


def certificate_hosts(lab: LabSpec) -> list[str]:
    """Every name under which the API is called."""
    urls = lab.ironic_origin, lab.settings.ironic_url, lab.settings.ironic_endpoint
    return list(dict.fromkeys(str(urlsplit(url).hostname) for url in urls))


def extra_options(lab: LabSpec) -> dict[tuple[str, str], str]:
    """Ironic's own options, by group and name, for which the image has no variable."""
    if not FAKE_IPA.in_use(lab.settings):
        return {}
    # fake-IPA tells that a step has ended only with its next regular heartbeat.
    return {("agent", "require_tls"): "false", ("api", "ramdisk_heartbeat_timeout"): "30"}


def lasting_database(lab: LabSpec, path: str) -> dict[tuple[str, str], str]:
    """At every start the image empties its own SQLite file. Given another, it only makes a missing schema."""
    has_another = lab.settings.ironic_use_mariadb or "OS_DATABASE__CONNECTION" in lab.settings.ironic_overrides
    return {} if has_another else {("database", "connection"): f"sqlite:///{path}"}


def option_variables(options: dict[tuple[str, str], str]) -> dict[str, str]:
    return {f"OS_{group}__{name}".upper(): value for (group, name), value in options.items()}


def image_variables(lab: LabSpec) -> dict[str, str]:
    """Only the user's own OS_ variables can be secret."""
    settings = lab.settings
    network = settings.bare_metal_provisioner_network
    dhcp_range = [*settings.cluster_dhcp_range, *([network.prefixlen] if network.version == 6 else [])]
    values = {
        "PROVISIONING_IP": lab.ironic_address,
        "PROVISIONING_INTERFACE": lab.ironic_interface,
        "LISTEN_ALL_INTERFACES": len(certificate_hosts(lab)) > 1,
        "HTTP_PORT": settings.http_port,
        "IRONIC_ACCESS_PORT": settings.ironic_api_port,
        "IRONIC_LISTEN_PORT": settings.ironic_api_port,
        "IRONIC_BASE_URL": lab.ironic_origin,
        "IRONIC_ENDPOINT": settings.ironic_endpoint,
        "IRONIC_TLS_SETUP": settings.ironic_tls_setup,
        # httpd proxies only with TLS, and behind the proxy Ironic would listen nowhere else.
        "IRONIC_REVERSE_PROXY_SETUP": settings.ironic_tls_setup and settings.ironic_reverse_proxy_setup,
        "RESTART_CONTAINER_CERTIFICATE_UPDATED": settings.restart_container_certificate_updated,
        "DHCP_RANGE": ",".join(map(str, dhcp_range)),
        "DHCP_HOSTS": ";".join(lab.dhcp_hosts),
        "DHCP_IGNORE": lab.dhcp_ignore,
        "DEPLOY_KERNEL_URL": settings.deploy_kernel_url,
        "DEPLOY_RAMDISK_URL": settings.deploy_ramdisk_url,
        "DEPLOY_ISO_URL": settings.deploy_iso_url or "",
        "CACHEURL": settings.cacheurl,
        "IRONIC_FAST_TRACK": settings.ironic_fast_track,
        "IRONIC_KERNEL_PARAMS": settings.ironic_kernel_params,
        "IRONIC_RAMDISK_SSH_KEY": ramdisk_ssh_key(settings),
        "IRONIC_BOOT_ISO_SOURCE": settings.ironic_boot_iso_source,
        "IRONIC_INSPECTOR_VLAN_INTERFACES": settings.ironic_inspector_vlan_interfaces,
        "IRONIC_USE_MARIADB": settings.ironic_use_mariadb,
        "USE_IRONIC_INSPECTOR": False,
        "IRONIC_IPA_COLLECTORS": settings.ironic_ipa_collectors or "",
        **option_variables(extra_options(lab)),
        # Under the image's names too, since its httpd reads some of them.
        **{name: getattr(settings, name.lower()) for name in OPTION_OF if name in settings.given},
        **(settings.passed_to_ironic if IRONIC_CONTAINERS.in_use(settings) else {}),
        **settings.ironic_options,
    }
    return {name: str(v).lower() if isinstance(v, bool) else str(v) for name, v in values.items() if v != ""}
