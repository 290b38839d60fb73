"""Renders templates so that a value stays a value: the file's extension picks the escaping."""

import re
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from devenv.backends.libraries import IMPORTING
from devenv.errors import UsageError
from devenv.resources import TEMPLATES, VM_SETUP

if TYPE_CHECKING:
    import jinja2


def _one_line(value: object) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]", text := str(value)):
        raise UsageError(f"{text!r} holds a line break or a control character, which a configuration file cannot take")
    return text


def oslo(value: object) -> str:
    """Escape a value for oslo.config, which expands $names, and takes one pair of quotes off a value."""
    text = _one_line(value).replace("$", r"\$")
    return f'"{text}"' if text != text.strip() or text.startswith(("'", '"')) else text


def ini(value: object) -> str:
    """Escape a value for Python's configparser."""
    return _one_line(value).replace("%", "%%")


def quoted(value: object) -> str:
    """Quote a value for dnsmasq, where commas and # are syntax."""
    return '"' + _one_line(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def python(value: object) -> str:
    return repr(value if isinstance(value, int | None) else str(value))


@cache
def _environment(escape_xml: bool) -> "jinja2.Environment":
    with IMPORTING:
        import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([TEMPLATES, VM_SETUP]),
        undefined=jinja2.StrictUndefined,
        autoescape=escape_xml,
        finalize=None if escape_xml else _one_line,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(oslo=oslo, ini=ini, quoted=quoted, python=python)
    return environment


def render(template: str, /, **values: Any) -> str:
    """XML is escaped throughout. Other formats never take a line break, and name their filter where text goes."""
    return _environment(PurePath(template).suffix == ".xml").get_template(template).render(values)
