from pathlib import Path
from typing import Annotated, Literal

from devenv.config.declaring import TRAINS, Area, computed, derived, derived_path, fixed_while_up, setting, switch
from devenv.config.features import EMBEDDED, HOST_LAB, IRONIC_CHECKOUT, IRONIC_POD, IRSO, UPSTREAM_AGENT, Draft
from devenv.config.ip_values import AnyAddress
from devenv.config.values import Allowed, Minutes, Port, Secret, Text, Url, Username, Word, matching

AGENT_TARBALLS = "https://tarballs.opendev.org/openstack/ironic-python-agent/dib"

Agent = Literal["small", "upstream"]
IronicVersion = Annotated[str, matching(r"\d+(\.\d+){0,2}"), Allowed("a release, as 39 or 39.0.0")]
Collectors = Annotated[str, matching(r"[\w-]+(,[\w-]+)*"), Allowed("names, with commas between")]
ByArch = Annotated[str, matching(r"\w+:[^\s,]+(,\w+:[^\s,]+)*"), Allowed("ARCH:URL, with commas between")]
IrsoVersion = Annotated[str, matching(r"latest|\d+\.\d+"), Allowed("latest, or a release, as 35.0")]


def _agent_url(part: str, meaning: str) -> str:
    def url(s: Draft) -> str:
        # Once iPXE has TLS, the Ironic image's boot file server refuses the agent to anyone who asks in the clear.
        server = s.bare_metal_provisioner_url_host if s.ipxe_enable_tls else f"{s.ironic_host}:{s.http_port}"
        return f"http://{server}/images/ironic-python-agent.{part}"

    return derived("on the boot file server; with IPXE_ENABLE_TLS, on the image server", url, meaning)


class IronicSettings(Area):
    """Ironic"""

    ironic_version: IronicVersion | None = setting(None, "Release of Ironic", EMBEDDED, unset="pinned")
    ironic_source: Path | None = setting(None, "Checkout of Ironic to run instead of a release", IRONIC_CHECKOUT)
    sushy_source: Path | None = setting(None, "Checkout of sushy to run instead of a release", IRONIC_CHECKOUT)
    devenv_cache_bmc_hash: bool = setting(True, "Make Ironic cache BMC password hashes and connections", EMBEDDED)
    devenv_ironic_config: Path | None = setting(None, "A file of Ironic options, which override devenv's", EMBEDDED)

    ironic_basic_auth: bool = setting(True, "Require credentials for Ironic's API")
    ironic_username: Username | None = setting(None, "ASCII user name for Ironic's API", unset="generated once")
    ironic_password: Secret | None = setting(None, "ASCII password for Ironic's API", unset="generated once")
    ironic_auth_dir: Path = derived_path("$IRONIC_DATA_DIR/auth", "Folder that holds Ironic's credentials")
    ironic_tls_setup: bool = setting(True, "Serve Ironic's API over TLS")
    ironic_cacert_file: Path = derived_path("$WORKING_DIR/certs/ironic-ca.pem", "CA, created if missing")
    ironic_cakey_file: Path = derived_path("$WORKING_DIR/certs/ironic-ca.key", "Key of Ironic's CA")
    ironic_cert_file: Path = derived_path("$WORKING_DIR/certs/ironic.crt", "Certificate, created if missing")
    ironic_key_file: Path = derived_path("$WORKING_DIR/certs/ironic.key", "Key of Ironic's certificate")
    restart_container_certificate_updated: bool = derived(
        "$IRONIC_TLS_SETUP", lambda s: s.ironic_tls_setup, "Restart Ironic when its certificate changes", HOST_LAB
    )
    ironic_reverse_proxy_setup: bool = derived(
        "$IRONIC_TLS_SETUP", lambda s: s.ironic_tls_setup, "Put httpd in front of Ironic's API", HOST_LAB
    )

    ironic_api_port: Port = setting(6385, "Port of Ironic's API")
    http_port: Port = setting(6180, "Port of the boot file server")
    ironic_url: Url = derived(
        "Ironic's address and port, with /v1/",
        lambda s: f"{'https' if s.ironic_tls_setup else 'http'}://{s.ironic_host}:{s.ironic_api_port}/v1/",
        "Where the Bare Metal Operator finds Ironic",
        HOST_LAB,
    )
    ironic_endpoint: Url = derived("$IRONIC_URL", lambda s: s.ironic_url, "API URL for Ironic's containers", HOST_LAB)
    deploy_kernel_url: Url = _agent_url("kernel", "URL of the agent's kernel")
    deploy_ramdisk_url: Url = _agent_url("initramfs", "URL of the agent's ramdisk")
    deploy_iso_url: Url | None = setting(None, "URL of a ready-made agent ISO for virtual media")
    cacheurl: Url = derived(
        "/images on the image server",
        lambda s: f"http://{s.bare_metal_provisioner_url_host}/images",
        "Where upstream's agent downloader looks first; devenv does not run it",
        HOST_LAB,
    )

    dhcp_hosts: Text = setting("", "Values for dnsmasq's dhcp-host option, separated by ';'")
    dhcp_ignore: Text = setting("", "Value for dnsmasq's dhcp-ignore option")
    ironic_kernel_params: Text = setting("console=ttyS0", "Kernel arguments of the agent")
    ironic_fast_track: bool = setting(True, "Keep the agent running between operations")
    ironic_boot_iso_source: Literal["local", "http"] = setting("local", "Serve boot ISOs from Ironic or their origin")
    ironic_inspector_vlan_interfaces: Text = setting("all", "VLAN interfaces that inspection brings up")
    ironic_use_mariadb: bool = switch(False, "Keep Ironic's data in MariaDB", HOST_LAB)

    use_irso: bool = fixed_while_up(switch(False, "Deploy Ironic with the Ironic Standalone Operator", IRSO))
    irso_ironic_version: IrsoVersion | None = setting(None, "Release of Ironic to deploy", IRSO, unset=TRAINS)
    ironic_rollout_wait: Minutes = setting(10, "Minutes that Ironic's pod may take to start", IRONIC_POD)

    ironic_data_dir: Path = computed("$WORKING_DIR/ironic", lambda s: s.working_dir / "ironic")
    ironic_image_dir: Path = computed("$IRONIC_DATA_DIR/html/images", lambda s: s.ironic_data_dir / "html/images")
    ironic_host: str = computed(
        "CLUSTER_BARE_METAL_PROVISIONER_IP as in a URL", lambda s: s.cluster_bare_metal_provisioner_host
    )
    ironic_host_ip: AnyAddress = computed(
        "CLUSTER_BARE_METAL_PROVISIONER_IP", lambda s: s.cluster_bare_metal_provisioner_ip
    )


class IronicImageSettings(Area):
    """Variables of ironic-image"""

    ironic_automated_clean: bool | None = setting(None, "Wipe a node's disks before each use", unset="`true`")
    disable_deep_image_inspection: bool | None = setting(None, "Skip Ironic's safety check of images", unset="`false`")
    ironic_force_dhcp: bool | None = setting(None, "Make the agent use DHCP during inspection", unset="`false`")
    ironic_ipa_collectors: Collectors | None = setting(None, "What inspection collects, as `default,logs`")
    ironic_external_callback_url: Url | None = setting(None, "Where agents on virtual media reach Ironic")
    ironic_external_http_url: Url | None = setting(None, "Where BMCs reach the boot file server")
    deploy_kernel_by_arch: ByArch | None = setting(None, "The agent's kernel for each architecture")
    deploy_ramdisk_by_arch: ByArch | None = setting(None, "The agent's ramdisk for each architecture")


def _implied_agent(s: Draft) -> Agent | None:
    named = s.use_local_ipa or any(name in s.given for name in ("IPA_BASEURI", "IPA_BRANCH", "IPA_FLAVOR"))
    return "upstream" if named or s.bootstrap_cluster != "embedded" else None


class AgentSettings(Area):
    """Agent ramdisk"""

    devenv_agent: Agent | None = derived(
        "upstream in a host lab, or if a setting below names an agent; else small, if devenv can build it",
        _implied_agent,
        "Which agent the nodes boot: the small one that devenv builds, or upstream's",
    )
    ipa_baseuri: Url = setting(AGENT_TARBALLS, "Where upstream's agent is published", UPSTREAM_AGENT)
    ipa_branch: Word = setting("master", "Branch of upstream's agent", UPSTREAM_AGENT)
    ipa_flavor: Word = setting("centos9", "Flavor of upstream's agent", UPSTREAM_AGENT)
    use_local_ipa: bool = setting(False, "Take the agent from LOCAL_IPA_PATH", UPSTREAM_AGENT)
    local_ipa_path: Path = setting(Path("/tmp/dib"), "Folder that holds ironic-python-agent.tar", UPSTREAM_AGENT)
    ipa_download_enabled: bool = derived(
        "true unless USE_LOCAL_IPA", lambda s: not s.use_local_ipa, "Download upstream's agent", UPSTREAM_AGENT
    )
