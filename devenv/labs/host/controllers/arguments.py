"""Adding flags to the Deployment in a provider's manifest, before clusterctl has filled in its variables."""

import json
import re
from typing import Any

import yaml

DEPLOYMENT = re.compile(r"^kind: [\"']?Deployment\b", re.MULTILINE)


def with_arguments(manifest: str, more: list[str]) -> str:
    """The text is edited in place, since the quotes around a ${VARIABLE} decide the type of its value."""
    documents = re.split(r"^(?=---$)", manifest, flags=re.MULTILINE) if more else [manifest]
    return "".join(_edited(one, more) if more and DEPLOYMENT.search(one) else one for one in documents)


def _edited(document: str, more: list[str]) -> str:
    node: Any = yaml.compose(document, yaml.SafeLoader)
    for key in "spec", "template", "spec", "containers":
        node = next(value for name, value in node.value if name.value == key)
    container = node.value[0]
    for name, value in container.value:
        if name.value == "args":
            items = value.value if isinstance(value, yaml.SequenceNode) else []
            end = (items[-1] if items and not value.flow_style else value).end_mark.index
            arguments = json.dumps([*(item.value for item in items), *more])
            return f"{document[: name.start_mark.index]}args: {arguments}{document[end:]}"
    start = container.start_mark
    return f"{document[: start.index]}args: {json.dumps(more)}\n{' ' * start.column}{document[start.index :]}"
