import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

log = logging.getLogger("holonomy")


class HolonomyError(RuntimeError):
    """The base of this package's errors."""


@dataclass(frozen=True)
class Violation:
    """One rule broken in one column. It holds no value from the data."""

    column: str
    rule: str
    detail: str
    count: int
    """The number of bad values, or 0 if the whole column is at fault."""
    rows: tuple[int, ...]
    """The first bad rows. The first row of the whole write is row 1."""


class ContractViolationError(HolonomyError):
    """The data breaks its contract."""

    violations: Sequence[Violation] = ()


class InvalidArgumentError(HolonomyError):
    """An argument or a setting is wrong, or there is no contract."""


class AccessDeniedError(HolonomyError):
    """A permission, a key or a valid token is lacking."""


class NotFoundError(HolonomyError):
    """There is no such file, dataset or key."""


class AlreadyExistsError(HolonomyError):
    """The target exists, and no_clobber is set."""


class DamagedFileError(HolonomyError):
    """A file is damaged, or has been tampered with."""


class DriftError(HolonomyError):
    """The files of a dataset have schemas that cannot be read as one."""


class UnavailableError(HolonomyError):
    """A service or the server failed, or a gateway is busy. Trying again may succeed."""


_BY_KIND = {
    "invalid": InvalidArgumentError,
    "denied": AccessDeniedError,
    "not_found": NotFoundError,
    "exists": AlreadyExistsError,
    "corrupt": DamagedFileError,
    "drift": DriftError,
    "unavailable": UnavailableError,
    "busy": UnavailableError,
}
_HINTS = {
    "extra_column": 'pass rename={OLD: NEW}, or leave it out with ignore_columns=[NAME] or extra_columns="ignore"',
    "cast": "pass cast=True to convert a column where no value changes",
}
_BY_EXIT_CODE = {2: InvalidArgumentError, 4: AccessDeniedError, 5: DamagedFileError}
_BY_STATUS = {
    "1": ("CANCELLED", HolonomyError),
    "2": ("UNKNOWN", HolonomyError),
    "3": ("INVALID_ARGUMENT", InvalidArgumentError),
    "4": ("DEADLINE_EXCEEDED", UnavailableError),
    "5": ("NOT_FOUND", NotFoundError),
    "6": ("ALREADY_EXISTS", AlreadyExistsError),
    "7": ("PERMISSION_DENIED", AccessDeniedError),
    "8": ("RESOURCE_EXHAUSTED", UnavailableError),
    "9": ("FAILED_PRECONDITION", DriftError),
    "10": ("ABORTED", HolonomyError),
    "11": ("OUT_OF_RANGE", HolonomyError),
    "12": ("UNIMPLEMENTED", HolonomyError),
    "13": ("INTERNAL", HolonomyError),
    "14": ("UNAVAILABLE", UnavailableError),
    "15": ("DATA_LOSS", DamagedFileError),
    "16": ("UNAUTHENTICATED", AccessDeniedError),
}
_BY_HTTP_STATUS = {
    **dict.fromkeys(["401", "403"], AccessDeniedError),
    **dict.fromkeys(["429", "502", "503", "504"], UnavailableError),
}


def from_note(failure: dict[str, Any]) -> HolonomyError:
    if failure["kind"] != "violation":
        return _BY_KIND.get(failure["kind"], HolonomyError)(failure["message"])
    hints = [_HINTS[name] for name in failure.get("remedies", "").split() if name in _HINTS]
    error = ContractViolationError("\nhint: ".join([failure["message"], *hints]))
    error.violations = [
        Violation(v["column"], v["rule"], v["detail"], v["count"], tuple(v.get("rows", ())))
        for v in failure["violations"]
    ]
    return error


def from_status(code: str, message: str) -> HolonomyError:
    """Returns the error for a call that ended with a gRPC status where a message was due."""
    if code == "0":
        return HolonomyError("the holonomy server ended the call early; check that it is as new as this package")
    name, kind = _BY_STATUS.get(code, (code, HolonomyError))
    return kind(f"{message or 'the call failed'} (gRPC status {name})")


def from_http_status(code: str) -> HolonomyError:
    kind = _BY_HTTP_STATUS.get(code, HolonomyError)
    return kind(f"the call was answered with HTTP status {code}; check the server's address and any proxy before it")


def from_exit(code: int, output: bytes) -> HolonomyError:
    message = output.decode(errors="replace").strip().removeprefix("holonomy: ")
    return _BY_EXIT_CODE.get(code, HolonomyError)(message or f"the holonomy command ended with status {code}")


def log_warnings(output: bytes) -> None:
    for line in output.decode(errors="replace").splitlines():
        log.warning("%s", line.removeprefix("WARNING: "))
