"""Cuts what a caller gives into batches of a size that is good to send."""

import re
from collections.abc import Callable, Iterator
from typing import Protocol

import pyarrow as pa

from ._errors import InvalidArgumentError

_ROWS, _BYTES = 1 << 16, 8 << 20


class ArrowStream(Protocol):
    """A RecordBatch, a Table, a RecordBatchReader, or a frame of Polars or pandas, among others."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def batches(data: ArrowStream, largest: int | None = None) -> Iterator[pa.RecordBatch]:
    """With largest, only a batch of one row can have a message of more bytes than that."""
    if not hasattr(data, "__arrow_c_stream__"):
        raise InvalidArgumentError(f"a {type(data).__name__} is not Arrow data; make a pyarrow.Table of it first")
    reader = _reader(data)
    index = (reader.schema.pandas_metadata or {}).get("index_columns", ())
    unnamed = [name for name in index if isinstance(name, str) and re.fullmatch(r"__index_level_\d+__", name)]
    kept = [i for i, field in enumerate(reader.schema) if field.name not in unnamed]
    given = pa.schema([reader.schema.field(i) for i in kept])
    schema = pa.schema([_changed(field, _without_views) for field in given])
    empty = True
    for batch in reader:
        for start in range(0, batch.num_rows, _ROWS):
            window, empty = batch.slice(start, _ROWS).select(kept), False
            if schema != given:
                window = window.cast(schema)
            if largest is not None and _dictionary_bytes(window) > _BYTES:  # each goes whole, in one message
                window = window.cast(pa.schema([_changed(field, _decoded) for field in schema]))
            yield from _halves(window, largest)
    if empty:  # so that the columns are still checked
        yield pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _reader(data: ArrowStream) -> pa.RecordBatchReader:
    if isinstance(data, pa.RecordBatchReader):  # as it is, so that an exception from its source keeps its type
        return data
    try:
        if getattr(getattr(data, "index", None), "name", None) is not None:
            # Otherwise a pandas index of consecutive numbers would be only a note in the metadata.
            return pa.Table.from_pandas(data, preserve_index=True).to_reader()
        return pa.RecordBatchReader.from_stream(data)
    except pa.ArrowException as error:
        # Its first argument can quote a value. The others name the column.
        where = "".join(f" ({detail})" for detail in error.args[1:])
    except OverflowError:
        where = " (an integer is too large)"
    raise InvalidArgumentError(f"the data cannot be converted to Arrow{where}; give each column one type")


def _changed(field: pa.Field, change: Callable[[pa.DataType], pa.DataType]) -> pa.Field:
    """Changes the type of a field, and of the fields in it."""
    kind = change(field.type)
    if pa.types.is_struct(kind):
        kind = pa.struct([_changed(child, change) for child in kind])
    elif pa.types.is_map(kind):
        kind = pa.map_(_changed(kind.key_field, change), _changed(kind.item_field, change), kind.keys_sorted)
    elif pa.types.is_list(kind):
        kind = pa.list_(_changed(kind.value_field, change))
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_changed(kind.value_field, change))
    elif pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_changed(kind.value_field, change), kind.list_size)
    return field.with_type(kind)


def _without_views(kind: pa.DataType) -> pa.DataType:
    """A slice of a view array would be sent with the bytes of the whole."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_dictionary(kind):  # PyArrow cannot decode a dictionary of views
        return pa.dictionary(kind.index_type, _without_views(kind.value_type), kind.ordered)
    return kind


def _decoded(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _dictionary_bytes(batch: pa.RecordBatch) -> int:
    counter = pa.MockOutputStream()
    with pa.ipc.new_stream(counter, batch.schema) as encoder:
        encoder.write_batch(batch.slice(0, 0))
    return int(counter.size())


def _halves(batch: pa.RecordBatch, largest: int | None) -> Iterator[pa.RecordBatch]:
    size = pa.ipc.get_record_batch_size(batch)
    too_large = largest is not None and size > largest
    if size <= _BYTES or batch.num_rows == 1 or (not too_large and _shares_its_bytes(batch, size)):
        yield batch
    else:
        yield from _halves(batch.slice(0, batch.num_rows // 2), largest)
        yield from _halves(batch.slice(batch.num_rows // 2), largest)


def _shares_its_bytes(batch: pa.RecordBatch, size: int) -> bool:
    """Some layouts share their bytes between rows, and halving them would never end in anything smaller."""
    return all(pa.ipc.get_record_batch_size(batch.slice(i, 1)) > size / 2 for i in (0, batch.num_rows - 1))
