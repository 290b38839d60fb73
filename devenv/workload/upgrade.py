"""A new image for a cluster that exists. Cluster API replaces Machines only for a template with another name."""

from collections.abc import Mapping, Sequence
from typing import Any

from devenv.backends.cache import fingerprint
from devenv.backends.kube import Kubernetes, Object

TEMPLATE = "Metal3MachineTemplate"


def image_of(template: Object) -> tuple[str, str]:
    """Its URL and its checksum."""
    image = template.get("spec", {}).get("template", {}).get("spec", {}).get("image") or {}
    return image.get("url", ""), image.get("checksum", "")


def with_new_templates(kubernetes: Kubernetes, objects: Sequence[Object]) -> list[Object]:
    """The first template keeps the plain name until the cluster goes, so that each image always gets the same name."""
    names = {
        item["metadata"]["name"]: f"{item['metadata']['name']}-{fingerprint(*image_of(item))[:8]}"
        for item in objects
        if item["kind"] == TEMPLATE and (first := kubernetes.current(item)) and image_of(first) != image_of(item)
    }
    return [_renamed(item, names) for item in objects]


def _renamed(part: Any, names: Mapping[str, str]) -> Any:
    """In the templates themselves, and in every reference to one."""
    if isinstance(part, list):
        return [_renamed(one, names) for one in part]
    if not isinstance(part, dict):
        return part
    copy = {key: _renamed(value, names) for key, value in part.items()}
    if copy.get("kind") == TEMPLATE and "name" in (named := copy.get("metadata", copy)):
        named["name"] = names.get(named["name"], named["name"])
    return copy
