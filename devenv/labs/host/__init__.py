"""Host labs: what metal3-dev-env builds, on the host's own network, libvirt and container engine."""
