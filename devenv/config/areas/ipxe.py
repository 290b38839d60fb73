from pathlib import Path

from devenv.config.declaring import Area, derived_path, derived_text, setting, switch
from devenv.config.features import IPXE
from devenv.config.values import Image, Repository, Word


def _in_certs(name: str, meaning: str) -> Path:
    return derived_path(f"$WORKING_DIR/certs/{name}", meaning, IPXE)


class IpxeSettings(Area):
    """iPXE"""

    build_ipxe: bool = switch(False, "Build iPXE from source", IPXE)
    ipxe_enable_tls: bool = switch(False, "Build iPXE to boot over HTTPS", IPXE)
    ipxe_enable_ipv6: bool = setting(False, "Build iPXE with IPv6 support", IPXE)
    devenv_ipxe_repo: Repository = setting("https://github.com/ipxe/ipxe.git", "Where to clone iPXE from", IPXE)
    ipxe_release_branch: Word = setting("v1.21.1", "Branch or tag of iPXE to clone", IPXE)
    ipxe_source_force_update: bool = setting(False, "Update devenv's own clone of iPXE", IPXE)
    ipxe_source_dir: Path = derived_path(
        "$IRONIC_DATA_DIR/ipxe-source",
        "Folder with iPXE's source; if it does not exist, devenv uses a clone in the cache",
        IPXE,
    )
    ipxe_builder_image: Image = derived_text(
        "$CONTAINER_REGISTRY/metal3-io/ipxe-builder", "Container image that builds iPXE", IPXE
    )
    ipxe_cacert_file: Path = _in_certs("ipxe-ca.pem", "CA of the boot server, created if missing")
    ipxe_cakey_file: Path = _in_certs("ipxe-ca.key", "Private key of the boot server's CA")
    ipxe_cert_file: Path = _in_certs("ipxe.crt", "Certificate of the boot server, created if missing")
    ipxe_key_file: Path = _in_certs("ipxe.key", "Private key of the boot server")
