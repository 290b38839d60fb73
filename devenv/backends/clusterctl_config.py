"""A lab's provider in the user's clusterctl.yaml. The file is edited by the line, so all else stays as written."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

MARK = "  # added by devenv\n"
HEADING = re.compile(r"^providers:[ \t]*(#.*)?\n(?=(?:[ \t]*(?:#.*)?\n)*(?P<indent>[ \t]*)(?P<item>-)?)", re.MULTILINE)


def with_provider(text: str, provider: Mapping[str, str]) -> str | None:
    """The text with the provider added, or None if its layout leaves no safe place. The user's own entry wins."""
    text = without_ours(text)
    before = _document(text)
    providers = before.get("providers") or []
    if any((entry.get("name"), entry.get("type")) == (provider["name"], provider["type"]) for entry in providers):
        return text
    if text and not text.endswith("\n"):
        text += "\n"
    entry = f"- {json.dumps(provider)}{MARK}"
    if heading := HEADING.search(text):
        indent = heading["indent"] if heading["item"] else ""
        edited = text[: heading.end()] + indent + entry + text[heading.end() :]
    else:
        edited = f"{text}providers:{MARK}{entry}"
    try:
        return edited if _document(edited) == before | {"providers": [provider, *providers]} else None
    except yaml.YAMLError:
        return None


def without_ours(text: str) -> str:
    text = re.sub(rf"^[ \t]*- .*{MARK}", "", text, flags=re.MULTILINE)
    # The user may have added providers under our heading.
    is_needed = f"providers:{MARK}" in text and _document(text).get("providers")
    return text.replace(f"providers:{MARK}", "providers:\n" if is_needed else "")


def _document(text: str) -> dict[str, Any]:
    return dict(yaml.safe_load(text) or {})
