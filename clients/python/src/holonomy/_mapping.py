"""The options that lead from a caller's columns to the contract's."""

import base64
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import pyarrow as pa

from . import _frames
from ._batches import ArrowStream, batches
from ._call import Call
from ._errors import InvalidArgumentError

ExtraColumns = Literal["fail", "ignore"]

_CAST = {"holonomy.cast": "true"}


class ColumnMapping:
    """Serves one write. The server does the work; this only prepares pandas frames for it."""

    def __init__(
        self,
        rename: Mapping[str, str] | None,
        ignore_columns: Sequence[str] | None,
        extra_columns: ExtraColumns | None,
        cast: bool | None,
    ) -> None:
        if rename is not None and not isinstance(rename, Mapping):
            raise InvalidArgumentError("rename is a dict from the data's names to the contract's")
        # A frame's columns may be numbered, and Arrow names those by their digits.
        self._rename = {str(old): new for old, new in (rename or {}).items()}
        self._ignored = [ignore_columns] if isinstance(ignore_columns, str) else list(map(str, ignore_columns or ()))
        self._extra_columns = extra_columns
        self._cast = cast
        self._types: dict[str, pa.DataType] | None = None

    def request(self) -> dict[str, Any]:
        return {
            "rename": self._rename or None,
            "ignore_columns": self._ignored or None,
            "extra_columns": self._extra_columns,
            "cast": True if self._cast else None,
        }

    def batches(self, data: ArrowStream, call: Call, largest: int | None = None) -> Iterator[pa.RecordBatch]:
        if not _frames.is_frame(data):
            return batches(data, largest)
        frame = _frames.without(data, self._ignored)
        if self._extra_columns == "ignore":
            frame = _frames.blank_extras(frame, self._wanted_types(call))
        if self._cast is not None and not self._cast:
            return batches(frame, largest)
        frame = _frames.typed(frame, functools.partial(self._wanted_types, call))
        return (batch.replace_schema_metadata(_CAST) for batch in batches(frame, largest))

    def _wanted_types(self, call: Call) -> dict[str, pa.DataType]:
        if self._types is None:
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(call.ask(b"schema")["schema"])))
            types = {field.name: field.type for field in schema}
            self._types = {name: kind for name, kind in types.items() if name not in self._rename}
            self._types |= {old: types[new] for old, new in self._rename.items() if new in types}
        return self._types
