"""Escape and format text. Streamlit renders it as Markdown, where an image link would send a request."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any


def escape_markdown(text: str) -> str:
    """Return Markdown that renders as exactly `text`."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)


def escape_markdown_except_code(text: str) -> str:
    """Escape `text`, except commands between backticks, which render as code."""
    parts = re.split(r"(`[\w ./=-]+`(?!`))", text)
    return "".join(part if index % 2 else escape_markdown(part) for index, part in enumerate(parts))


def format_value(value: Any) -> str:
    """Format `value` as plain text, keeping its number of decimals."""
    if isinstance(value, datetime):
        return f"{value.day} {value:%b %Y, %H:%M}"
    if isinstance(value, date):
        return f"{value.day} {value:%b %Y}"
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)
