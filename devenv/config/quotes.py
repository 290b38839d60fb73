"""The curly quotes that word processors and chat programs put in place of plain ones. To bash they are letters."""

import re

_CURLY = "[\u2018\u2019\u201a\u201c\u201d\u201e]"


def has_curly(text: str) -> bool:
    return re.search(_CURLY, text) is not None


def unquoted(text: str) -> str:
    """The text without a pair of curly quotes around it."""
    match = re.fullmatch(f"{_CURLY}(.*){_CURLY}", text.strip())
    return match[1] if match else text
