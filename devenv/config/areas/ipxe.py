from pathlib import Path

from devenv.config.declaring import Area, derived, setting, switch
from devenv.config.features import IPXE
from devenv.config.values import Image, Repository, Word


def _in_certs(name: str, meaning: str) -> Path:
    return derived(f"$WORKING_DIR/certs/{name}", lambda s: s.working_dir / "certs" / name, meaning, IPXE)


class IpxeSettings(Area):
    """iPXE"""

    build_ipxe: bool = switch(False, "Build iPXE from source", IPXE)
    ipxe_enable_tls: bool = switch(False, "Build it to boot over HTTPS", IPXE)
    ipxe_enable_ipv6: bool = setting(False, "Build it with IPv6", IPXE)
    devenv_ipxe_repo: Repository = setting("https://github.com/ipxe/ipxe.git", "Where to clone it from", IPXE)
    ipxe_release_branch: Word = setting("v1.21.1", "Branch or tag to clone", IPXE)
    ipxe_source_force_update: bool = setting(False, "Refresh a clone that devenv made", IPXE)
    ipxe_source_dir: Path = derived(
        "$IRONIC_DATA_DIR/ipxe-source",
        lambda s: s.ironic_data_dir / "ipxe-source",
        "The source; if it is missing, a clone in the cache is used",
        IPXE,
    )
    ipxe_builder_image: Image = derived(
        "$CONTAINER_REGISTRY/metal3-io/ipxe-builder",
        lambda s: f"{s.container_registry}/metal3-io/ipxe-builder",
        "Image that builds it",
        IPXE,
    )
    ipxe_cacert_file: Path = _in_certs("ipxe-ca.pem", "CA; made if missing")
    ipxe_cakey_file: Path = _in_certs("ipxe-ca.key", "Key of the CA")
    ipxe_cert_file: Path = _in_certs("ipxe.crt", "Certificate of the boot server; made if missing")
    ipxe_key_file: Path = _in_certs("ipxe.key", "Key of the certificate")
