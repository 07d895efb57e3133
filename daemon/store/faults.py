"""Telling the faults of the disk and the database from bugs, and from each other."""

import errno
import sqlite3

_SQLITE_CODES = {
    sqlite3.SQLITE_FULL: "disk_full",
    sqlite3.SQLITE_BUSY: "database_locked",
    sqlite3.SQLITE_LOCKED: "database_locked",
    sqlite3.SQLITE_CORRUPT: "database_damaged",
    sqlite3.SQLITE_NOTADB: "database_damaged",
    sqlite3.SQLITE_IOERR: "storage_error",
    sqlite3.SQLITE_READONLY: "storage_error",
    sqlite3.SQLITE_CANTOPEN: "storage_error",
    sqlite3.SQLITE_PERM: "storage_error",
}
_PRIMARY_CODE = 0xFF  # the rest of SQLite's extended result code only adds detail


def storage_fault_code(error: BaseException) -> str | None:
    """The code of the storage fault that caused an error. None if it has another cause."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, sqlite3.Error):
            return _SQLITE_CODES.get(getattr(cause, "sqlite_errorcode", 0) & _PRIMARY_CODE)
        if isinstance(cause, OSError):
            is_full = cause.errno in (errno.ENOSPC, errno.EDQUOT)
            return "disk_full" if is_full else "storage_error"
        cause = cause.__cause__
    return None
