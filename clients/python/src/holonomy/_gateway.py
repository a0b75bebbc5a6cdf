"""The client of a gateway, which needs a token and no keys."""

import operator
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from . import _token
from ._address import Address
from ._batches import ArrowStream
from ._errors import HolonomyError, InvalidArgumentError, UnavailableError
from ._flight import FlightCall, list_names, schema_of
from ._grpc import Connection
from ._mapping import ColumnMapping, ExtraColumns
from ._read import column_list
from ._scan import Scan

if TYPE_CHECKING:
    import polars

_LARGEST_MESSAGE = (16 << 20) - 64  # less the fields' tags and lengths


def connect(url: str, token: _token.Token | None = None, *, ca_file: str | os.PathLike[str] | None = None) -> "Gateway":
    """Returns the client of the gateway at grpc+tls://HOST:PORT, or at grpc://HOST:PORT on this machine.

    token is a JWT, or a function that returns one for each call. The default is the ambient token, read for each call.
    ca_file has the certificates to trust, in PEM, in place of the system's. Nothing is sent before the first call.
    """
    return Gateway(url, token, ca_file=ca_file)


class Gateway:
    """What connect returns. Each call has a connection of its own, so threads and forked children can share it."""

    def __init__(
        self, url: str, token: _token.Token | None = None, *, ca_file: str | os.PathLike[str] | None = None
    ) -> None:
        self._address = Address(url, ca_file)
        # In a function, so that not even vars() shows it.
        self._current_token: Callable[[], str] = lambda: _token.current(token)

    def __repr__(self) -> str:
        return f"holonomy.connect({self._address.url!r})"

    def datasets(self, *, purpose: str | None = None, assumed_role: str | None = None) -> list[str]:
        """Returns the names of the datasets that the caller may read."""
        return list_names(self._connect, {"role": assumed_role, "purpose": purpose, "schemas": False})

    def schema(
        self,
        dataset: str,
        columns: Sequence[str] | None = None,
        *,
        purpose: str | None = None,
        assumed_role: str | None = None,
    ) -> pa.Schema:
        """Returns the schema that read would give, in which a masked column may be a string."""
        return schema_of(self._connect, _query(dataset, columns, purpose, assumed_role))

    def scan(
        self,
        dataset: str,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        *,
        limit: int | None = None,
        purpose: str | None = None,
        assumed_role: str | None = None,
    ) -> pa.RecordBatchReader:
        """Fetches the rows that the policy shows, as they are consumed. where is an SQL condition.

        The rows can be consumed once, and a second attempt raises.
        """
        ticket = _query(dataset, columns, purpose, assumed_role)
        ticket |= {"where": where, "limit": None if limit is None else operator.index(limit)}
        return Scan(FlightCall.get(self._connect(), ticket))

    def read(
        self,
        dataset: str,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        *,
        limit: int | None = None,
        purpose: str | None = None,
        assumed_role: str | None = None,
    ) -> pa.Table:
        """Returns all that scan gives."""
        return self.scan(dataset, columns, where, limit=limit, purpose=purpose, assumed_role=assumed_role).read_all()

    def scan_polars(
        self,
        dataset: str,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        *,
        purpose: str | None = None,
        assumed_role: str | None = None,
    ) -> "polars.LazyFrame":
        """Returns a LazyFrame that reads only the columns and rows that a query needs, each time it is collected.

        The schema is fetched now. It needs the package polars.
        """
        from ._polars import lazy_frame

        def scan_part(**query: Any) -> pa.RecordBatchReader:
            return self.scan(dataset, purpose=purpose, assumed_role=assumed_role, **query)

        paths = column_list(columns)
        schema = schema_of(self._connect, _query(dataset, paths, purpose, assumed_role) | {"where": where})
        return lazy_frame(scan_part, schema, paths, where)

    def write(
        self,
        batch: ArrowStream,
        dataset: str,
        *,
        purpose: str | None = None,
        assumed_role: str | None = None,
        rename: Mapping[str, str] | None = None,
        ignore_columns: Sequence[str] | None = None,
        extra_columns: ExtraColumns | None = None,
        cast: bool | None = None,
    ) -> dict[str, Any]:
        """Appends the data under the dataset's registered contract, whole or not at all.

        The last four options are those of holonomy.write. Returns the keys dataset and rows.
        """
        mapping = ColumnMapping(rename, ignore_columns, extra_columns, cast)
        request = {"target": _name(dataset), "role": assumed_role, "purpose": purpose}
        call = FlightCall.put(self._connect(), request | mapping.request(), _LARGEST_MESSAGE)
        try:
            call.ask(b"sync")
            call.send(mapping.batches(batch, call, _LARGEST_MESSAGE))
        except BaseException:
            call.abandon()
            raise
        try:
            result: dict[str, Any] = call.ask(b"commit")["result"]
        except UnavailableError as error:  # on which a caller would send the rows again
            raise HolonomyError(
                f"{self._address.url} did not confirm the commit, so the rows may be there or not; "
                "read the dataset before you send them again"
            ) from error
        finally:
            call.stream.close()
        return result

    def _connect(self) -> Connection:
        headers = {"authorization": "Bearer " + self._current_token()}
        lost = f"the connection to {self._address.url} was lost; check the URL's scheme and port, or try the call again"
        return Connection(self._address.open(), self._address.authority, headers, lost=lost)


def _query(dataset: str, columns: Sequence[str] | None, purpose: str | None, role: str | None) -> dict[str, Any]:
    return {"source": _name(dataset), "columns": column_list(columns), "purpose": purpose, "role": role}


def _name(dataset: object) -> str:
    if not isinstance(dataset, str):
        raise InvalidArgumentError(f"a dataset's name is a str, not a {type(dataset).__name__}; datasets() lists them")
    return dataset
