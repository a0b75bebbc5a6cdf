"""Gives Arrow types to the Python objects in a pandas frame, where they do not tell their own.

A list of pairs may be a map or a list of lists, and only the contract can say which.
No value is converted here: that is left to the server's cast, which refuses any change.
"""

import datetime
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pyarrow as pa

from ._errors import InvalidArgumentError

WantedTypes = Callable[[], Mapping[str, pa.DataType]]
"""Returns the contract's types, by the names that the columns have in the caller's data."""


def is_frame(data: object) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has a frame has imported it
    return pandas is not None and isinstance(data, pandas.DataFrame)


def without(frame: Any, ignored: list[str]) -> Any:
    """Leaves out columns before they are converted, which not every column can be."""
    kept = [i for i, name in enumerate(frame.columns) if str(name) not in ignored]
    return frame if len(kept) in (0, len(frame.columns)) else frame.iloc[:, kept]


def blank_extras(frame: Any, wanted: Mapping[str, pa.DataType]) -> Any:
    """Empties the columns of objects that the server will leave out. It still needs their names, to warn of them."""
    result = frame.copy(deep=False)
    for i, name in enumerate(frame.columns):
        if str(name) not in wanted and str(frame.iloc[:, i].dtype) == "object":
            result.isetitem(i, sys.modules["pandas"].arrays.ArrowExtensionArray(pa.nulls(len(frame))))
    return result


def typed(frame: Any, wanted_types: WantedTypes) -> Any:
    """Returns a frame whose columns of objects are Arrow arrays, where the contract's type is needed for that."""
    if not any(str(dtype) == "object" for dtype in frame.dtypes):
        return frame
    wanted = wanted_types()
    result = frame.copy(deep=False)
    for i, name in enumerate(frame.columns):
        kind, column = wanted.get(str(name)), frame.iloc[:, i]
        if kind is None or str(column.dtype) != "object":
            continue
        if _needs_type(kind) or _has_nanoseconds(column, kind) or _mixes_dates(column, kind):
            array = _column(str(name), column.tolist(), kind)
            result.isetitem(i, sys.modules["pandas"].arrays.ArrowExtensionArray(array))
    return result


def _needs_type(kind: pa.DataType) -> bool:
    if pa.types.is_list(kind):
        return _needs_type(kind.value_type) or _has_unit(kind.value_type)
    return bool(pa.types.is_nested(kind) or kind in (pa.uuid(), pa.uint64()))


def _has_unit(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_duration(kind))


def _has_nanoseconds(values: Iterable[Any], kind: pa.DataType) -> bool:
    """PyArrow takes objects for microseconds, and drops the rest. Only in that unit would no cast follow."""
    if not _has_unit(kind) or kind.unit == "us":
        return False
    part = "nanosecond" if pa.types.is_timestamp(kind) else "nanoseconds"
    return any(getattr(value, part, 0) > 0 for value in values)


def _mixes_dates(values: Iterable[Any], kind: pa.DataType) -> bool:
    """After a date, PyArrow takes every datetime for a date, and drops its time."""
    return bool(pa.types.is_timestamp(kind)) and any(type(value) is datetime.date for value in values)


def _column(name: str, values: list[Any], kind: pa.DataType) -> pa.Array:
    try:
        return _array(values, kind)
    except (pa.ArrowException, OverflowError):
        pass  # its text can quote a value
    raise InvalidArgumentError(f"column {name!r} cannot be converted to Arrow; give its values one type")


def _array(values: list[Any], kind: pa.DataType, in_record: bool = False) -> pa.Array:
    """in_record is set inside a struct or a map."""
    values = [None if _is_missing(value) else value for value in values]
    present = [value for value in values if value is not None]
    if not present:
        return pa.nulls(len(values), kind)
    if pa.types.is_map(kind) and all(map(_is_pairs, present)):
        return _maps(values, kind)
    if pa.types.is_struct(kind) and all(map(_is_record, present)):
        return _structs(values, kind)
    if pa.types.is_list(kind) and all(map(_is_sequence, present)):
        items = _array([item for value in present for item in value], kind.value_type, in_record)
        return pa.ListArray.from_arrays(_offsets(values), items)
    if kind == pa.uuid():
        values = [value.bytes if isinstance(value, uuid.UUID) else value for value in values]
    # to_pandas has no other way to put nanoseconds in a dict or a tuple than as a count.
    is_count = in_record and _has_unit(kind) and kind.unit == "ns"
    if all(type(value) is int for value in present) and (is_count or (kind == pa.uint64() and min(present) >= 0)):
        return pa.array(values, kind)
    if _mixes_dates(present, kind):
        midnight = datetime.time()
        values = [datetime.datetime.combine(v, midnight) if type(v) is datetime.date else v for v in values]
    array = pa.array(values, from_pandas=True)
    if _has_unit(array.type) and _has_nanoseconds(present, kind):
        finer = pa.timestamp("ns", array.type.tz) if pa.types.is_timestamp(array.type) else pa.duration("ns")
        return pa.array(values, finer)
    # It gives a list of instants as NumPy's datetime64, which has no zone and counts from 1970 in UTC.
    is_datetime64 = all(isinstance(value, sys.modules["numpy"].datetime64) for value in present)
    if is_datetime64 and pa.types.is_timestamp(kind) and pa.types.is_timestamp(array.type):
        return array.cast(pa.timestamp(array.type.unit, kind.tz))
    return array


def _maps(values: list[Any], kind: pa.DataType) -> pa.Array:
    present = [value.items() if isinstance(value, dict) else value for value in values if value is not None]
    keys = _array([key for pairs in present for key, _ in pairs], kind.key_type, in_record=True)
    items = _array([item for pairs in present for _, item in pairs], kind.item_type, in_record=True)
    if keys.null_count:
        raise pa.ArrowInvalid("a map has a null key")
    return pa.MapArray.from_arrays(_offsets(values), keys, items)


def _structs(values: list[Any], kind: pa.DataType) -> pa.Array:
    types = {field.name: field.type for field in kind}
    names = list(dict.fromkeys(name for value in values for name in value or ())) or list(types)
    fields = [
        _array([(value or {}).get(name) for value in values], types.get(name, pa.null()), in_record=True)
        for name in names
    ]
    return pa.StructArray.from_arrays(fields, names, mask=pa.array([value is None for value in values]))


def _offsets(values: list[Any]) -> pa.Array:
    """A null offset makes a null list."""
    starts: list[int | None] = []
    end = 0
    for value in values:
        starts.append(None if value is None else end)
        end += 0 if value is None else len(value)
    return pa.array([*starts, end], pa.int32())


def _is_missing(value: object) -> bool:
    pandas = sys.modules["pandas"]
    return value is None or bool(pandas.api.types.is_scalar(value) and pandas.isna(value))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, sys.modules["numpy"].ndarray) and value.ndim > 0)


def _is_record(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(name, str) for name in value)


def _is_pairs(value: Any) -> bool:
    if isinstance(value, dict):
        return True
    return _is_sequence(value) and all(_is_sequence(pair) and len(pair) == 2 for pair in value)
