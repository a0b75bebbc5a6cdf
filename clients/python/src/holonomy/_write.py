import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from types import TracebackType

from . import _server
from ._batches import ArrowStream
from ._documents import Document, text_of
from ._errors import HolonomyError, InvalidArgumentError
from ._mapping import ColumnMapping, ExtraColumns
from ._server import Location


def write(
    batch: ArrowStream,
    target: Location,
    user_context: str | None = None,
    purpose: str | None = None,
    contract_json: Document | None = None,
    *,
    contract: Document | None = None,
    policy_json: Document | None = None,
    compression: str | None = None,
    no_clobber: bool = False,
    rename: Mapping[str, str] | None = None,
    ignore_columns: Sequence[str] | None = None,
    extra_columns: ExtraColumns | None = None,
    cast: bool | None = None,
) -> str:
    """Checks the data and stores it as one file, whole or not at all. Returns the target's URI.

    A target that is a Delta table is appended to.
    contract, or contract_json, is a file's path, JSON or YAML text, or a dict, in our form or as ODCS 3.
    The registry's contract wins over it. With neither, .holonomy_contract.json applies.
    rename, ignore_columns and extra_columns lead from the data's columns to the contract's.
    cast converts them to the contract's types where no value changes. By default only a pandas frame is cast.
    """
    with Writer(
        target,
        user_context,
        purpose,
        contract_json,
        contract=contract,
        policy_json=policy_json,
        compression=compression,
        no_clobber=no_clobber,
        rename=rename,
        ignore_columns=ignore_columns,
        extra_columns=extra_columns,
        cast=cast,
    ) as writer:
        writer.write_batch(batch)
        return writer.commit()


class Writer:
    """Streams batches into one file. Leaving its with block commits, and an exception aborts.

    The arguments are those of write. Any error fails the Writer for good, and one that is dropped is aborted.
    """

    def __init__(
        self,
        target: Location,
        user_context: str | None = None,
        purpose: str | None = None,
        contract_json: Document | None = None,
        *,
        contract: Document | None = None,
        policy_json: Document | None = None,
        compression: str | None = None,
        no_clobber: bool = False,
        rename: Mapping[str, str] | None = None,
        ignore_columns: Sequence[str] | None = None,
        extra_columns: ExtraColumns | None = None,
        cast: bool | None = None,
    ) -> None:
        if contract is not None and contract_json is not None:
            raise InvalidArgumentError("contract and contract_json mean the same; give only one")
        self._lock = threading.RLock()
        self._open, self._aborted = True, False
        self._uri: str | None = None
        self._commit_asked = False
        self._mapping = ColumnMapping(rename, ignore_columns, extra_columns, cast)
        request = _server.request(
            target=os.fspath(target),
            user_context=user_context,
            purpose=purpose,
            contract=text_of(contract_json if contract is None else contract, "contract"),
            policy=text_of(policy_json, "policy"),
            compression=compression,
            no_clobber=no_clobber,
        )
        self._call = _server.put(request | self._mapping.request())
        with self._step():
            self._call.ask(b"sync")

    def write_batch(self, batch: ArrowStream) -> None:
        """Checks a batch, a table or a frame, and adds its rows. Its schema may differ from the last one's."""
        with self._step():
            self._call.send(self._mapping.batches(batch, self._call))

    def commit(self) -> str:
        """Makes the file visible, and returns its URI."""
        with self._lock:
            if self._uri is None:
                with self._step():
                    self._commit_asked = True
                    self._uri = self._call.ask(b"commit")["result"]["uri"]
                    self._call.stream.close()
            assert self._uri is not None
            return self._uri

    def abort(self) -> None:
        """Discards the write, unless it is committed, and waits until that is done."""
        with self._lock:
            self._aborted = True
            self._close()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is not None:
            self.abort()
        elif not self._aborted:
            self.commit()

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        with self._lock:
            if self._uri is not None:
                raise InvalidArgumentError("the Writer has committed already")
            if self._commit_asked:
                raise HolonomyError("the Writer's commit has failed; that error says whether the rows may be there")
            if not self._open:
                raise HolonomyError("the Writer has failed or was aborted, so nothing is written")
            try:
                yield
            except BaseException:
                self._close()
                raise

    def _close(self) -> None:
        self._open = False
        self._call.abandon()
