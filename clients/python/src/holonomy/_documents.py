"""Turns a contract or a policy, however it is given, into text."""

import codecs
import datetime
import decimal
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from ._errors import AccessDeniedError, InvalidArgumentError

Document = str | bytes | os.PathLike[str] | Mapping[str, Any]

_LARGEST_DOCUMENT = 64 << 20
_NO_PATH = re.compile(r"\A[\s\ufeff]*(\{|\Z)|\n")


def text_of(document: Document | None, what: str) -> str | None:
    """A string is a path, unless it is blank, starts with a brace or has several lines."""
    if document is None:
        return None
    if isinstance(document, bytes):
        return document.decode()
    if isinstance(document, Mapping):
        return json.dumps(dict(document), default=_literal)
    if isinstance(document, str) and _NO_PATH.search(document):
        return document
    path = os.fspath(document)
    return read_text(path, f"the {what} file {path!r}", _LARGEST_DOCUMENT)


def _literal(value: object) -> str:
    """Spells the values that a YAML loader makes, and JSON lacks."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return str(value)
    raise TypeError(f"a contract or a policy cannot hold a {type(value).__name__}")


def read_text(path: str, name: str, largest: int) -> str:
    """Reads UTF-8, or UTF-16 with a byte order mark. An error says name, and has neither the path nor the text."""
    kind: type[InvalidArgumentError | AccessDeniedError] = InvalidArgumentError
    try:
        with open(path, "rb") as file:
            data = file.read(largest + 1)
        if len(data) <= largest:
            return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
        reason = f"it is larger than {largest >> 20} MiB"
    except UnicodeDecodeError:
        reason = "it is not UTF-8 text"
    except OSError as error:
        reason = error.strerror or type(error).__name__
        if isinstance(error, PermissionError):
            kind = AccessDeniedError
    # Raised out here, so that the first exception is not kept as its context.
    raise kind(f"{name} cannot be read: {reason}")
