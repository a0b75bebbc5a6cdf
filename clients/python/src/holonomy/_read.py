import operator
import os
from collections.abc import Iterator, Sequence

import pyarrow as pa

from ._flight import Call, Document, Location, text_of


def scan(
    source: Location,
    columns_to_read: Sequence[str] | None = None,
    where: str | None = None,
    purpose: str | None = None,
    user_context: str | None = None,
    assumed_role: str | None = None,
    *,
    limit: int | None = None,
    policy_json: Document | None = None,
    at_version: int | None = None,
    as_files: bool = False,
) -> pa.RecordBatchReader:
    """Verifies and decrypts a file or a dataset as it is consumed, and shows what the policy allows.

    where is an SQL condition. A user_context that is a JWT serves as the reader's token.
    at_version reads an older version of a Delta table.
    as_files reads a Delta, Iceberg or Hudi table as a plain directory, with the rows that it has deleted.
    """
    if columns_to_read is not None:
        columns_to_read = [columns_to_read] if isinstance(columns_to_read, str) else list(columns_to_read)
    call = Call.get(
        source=os.fspath(source),
        columns=columns_to_read,
        where=where,
        purpose=purpose,
        user_context=user_context,
        role=assumed_role,
        limit=None if limit is None else operator.index(limit),
        policy=text_of(policy_json),
        at_version=None if at_version is None else operator.index(at_version),
        as_files=as_files or None,  # an older server refuses a field that it does not know
    )
    batches = _Batches(call)
    return pa.RecordBatchReader.from_batches(batches.schema, batches)


class _Batches(Iterator[pa.RecordBatch]):
    """The data lies between two notes. Unlike a generator, this does not pass for finished once it has failed."""

    def __init__(self, call: Call) -> None:
        call.receive()
        self.schema = pa.ipc.read_schema(call.receive())
        self._call = call
        self._end: BaseException | None = None

    def __next__(self) -> pa.RecordBatch:
        if self._end is not None:
            raise self._end
        try:
            if isinstance(message := self._call.receive(), dict):
                raise StopIteration
            return pa.ipc.read_record_batch(message, self.schema)
        except BaseException as end:
            self._end = end
            self._call.stream.close()
            raise


def read(
    source: Location,
    columns_to_read: Sequence[str] | None = None,
    where: str | None = None,
    purpose: str | None = None,
    user_context: str | None = None,
    assumed_role: str | None = None,
    *,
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
        limit=limit,
        policy_json=policy_json,
        at_version=at_version,
        as_files=as_files,
    ).read_all()
