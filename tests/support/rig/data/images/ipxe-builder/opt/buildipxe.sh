#!/bin/sh
# Checks what the published builder needs, and hands back Debian's binaries, with the source's version after them.
set -eu
[ "$IPXE_ENABLE_TLS" != true ] || [ -r /certs/ipxe/tls.crt ]
mkdir -p /shared/custom_ipxe_firmware
for name in undionly.kpxe snponly.efi; do
  cat "/usr/lib/ipxe/$name" /shared/ipxe-source/src/Makefile >"/shared/custom_ipxe_firmware/$name"
done
