import operator
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from . import _server
from ._documents import Document, text_of
from ._errors import InvalidArgumentError
from ._scan import Scan
from ._server import Location

if TYPE_CHECKING:
    import polars


def column_list(columns: Sequence[str] | None) -> list[str] | None:
    if columns is None:
        return None
    return [columns] if isinstance(columns, str) else list(columns)


def scan(
    source: Location,
    columns_to_read: Sequence[str] | None = None,
    where: str | None = None,
    purpose: str | None = None,
    user_context: str | None = None,
    assumed_role: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    limit: int | None = None,
    policy_json: Document | None = None,
    at_version: int | None = None,
    as_files: bool = False,
) -> pa.RecordBatchReader:
    """Verifies and decrypts a file or a dataset as it is consumed, and shows what the policy allows.

    The rows can be consumed once, and a second attempt raises.
    columns is another name for columns_to_read. where is an SQL condition.
    A user_context that is a JWT serves as the reader's token.
    at_version reads an older version of a Delta table.
    as_files reads a Delta, Iceberg or Hudi table as a plain directory, with the rows that it has deleted.
    """
    if columns is not None and columns_to_read is not None:
        raise InvalidArgumentError("columns and columns_to_read mean the same; give only one")
    ticket = _server.request(
        source=os.fspath(source),
        columns=column_list(columns_to_read if columns is None else columns),
        where=where,
        purpose=purpose,
        user_context=user_context,
        role=assumed_role,
        limit=None if limit is None else operator.index(limit),
        policy=text_of(policy_json, "policy"),
        at_version=None if at_version is None else operator.index(at_version),
        as_files=as_files or None,  # an older server refuses a field that it does not know
    )
    return Scan(_server.get(ticket))


def read(
    source: Location,
    columns_to_read: Sequence[str] | None = None,
    where: str | None = None,
    purpose: str | None = None,
    user_context: str | None = None,
    assumed_role: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    limit: int | None = None,
    policy_json: Document | None = None,
    at_version: int | None = None,
    as_files: bool = False,
) -> pa.Table:
    """Returns all that scan gives."""
    return scan(
        source,
        columns_to_read,
        where,
        purpose,
        user_context,
        assumed_role,
        columns=columns,
        limit=limit,
        policy_json=policy_json,
        at_version=at_version,
        as_files=as_files,
    ).read_all()


def scan_polars(
    source: Location,
    *,
    columns: Sequence[str] | None = None,
    where: str | None = None,
    purpose: str | None = None,
    user_context: str | None = None,
    assumed_role: str | None = None,
    policy_json: Document | None = None,
    at_version: int | None = None,
    as_files: bool = False,
) -> "polars.LazyFrame":
    """Returns a LazyFrame that reads only the columns and rows that a query needs, each time it is collected.

    The arguments are those of scan. The schema is fetched now. It needs the package polars.
    """
    from ._polars import lazy_frame

    fixed = {
        "source": os.fspath(source),
        "dir": os.getcwd(),
        "purpose": purpose,
        "user_context": user_context,
        "role": assumed_role,
        "policy": text_of(policy_json, "policy"),
        "at_version": None if at_version is None else operator.index(at_version),
        "as_files": as_files or None,
    }

    def scan_part(**query: Any) -> Scan:
        return Scan(_server.get(_server.request(**fixed, **query)))

    paths = column_list(columns)
    schema = scan_part(columns=paths, where=where, limit=0).read_all().schema
    return lazy_frame(scan_part, schema, paths, where)
