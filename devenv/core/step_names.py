"""The names of the steps that another part waits for. They appear in JSON, and so cannot change."""

from enum import StrEnum


class Steps(StrEnum):
    PACKAGES = "packages"
    TOOLS = "tools"
    FOLDER = "folder"
    CREDENTIALS = "credentials"
    IMAGES = "images"  # The agent and the test image are in the image server's folder.
    DISK_IMAGES = "disk-images"
    IPXE = "ipxe"
    LINKS = "links"  # The lab has its own addresses.
    LIBVIRT = "libvirt"
    NETWORKS = "networks"  # libvirt's.
    VLANS = "vlans"
    VMS = "vms"
    BMCS = "bmcs"  # Every BMC answers.
    DHCP = "dhcp"
    IRONIC = "ironic"
    KUBERNETES = "kubernetes"  # The API answers.
    UNENROLL = "withdrawal"  # Ironic has none of the nodes that devenv itself enrolled.
    BMO = "bmo"  # The Bare Metal Operator and its webhook answer.
    HOSTS = "hosts"  # Every host is available.
    TARGET = "target"  # Only in a pivoted lab: the cluster that has the controllers is ready.

    # Only in embedded labs.
    NAMESPACES = "namespaces"
    PORT_FORWARDER = "gateway"
    IRONIC_ENVIRONMENT = "ironic-environment"
    WORKLOAD_ACCESS = "workload-gateway"
    INVENTORY = "clusterctl-inventory"
    CLONES = "clones"
    CONTROLLER_REMOVAL = "controller-removal"

    # Only in host labs.
    ENGINE = "engine"
    HOST_LOCK = "machine"
    SUPERVISOR = "supervisor"
    BRIDGES = "bridges"
    FIREWALL = "firewall"
    IMAGE_SERVER = "image-server"
    DATABASE = "database"
    CLUSTER = "cluster"  # Pods can run.
    POD_MIRROR = "pod-mirror"  # The lab's registry has the images of the pods.
    CERT_MANAGER_MANIFEST = "cert-manager-manifest"
