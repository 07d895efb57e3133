"""The faults that are not bugs in this program.

There are two classes. An `InputError` means that the sample, file or setting is bad, and trying
again would not help. A `MissingResource` means that the sample may be good, but something that is
needed to measure it is absent, so the sample should wait. Programs branch on `code`, and never on
the text.
"""

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

_LEAST_FREE_BYTES = 1 << 20
_LONGEST_DETAIL = 200


class InputError(ValueError):
    """A file or setting cannot be used. It prints as `file: cause`."""

    code = "bad_input"
    detail: str | None = None  # a library's or a program's own words, for an engineer

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file: str | None = None

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}" if self.file else self.cause

    def __reduce__(self) -> tuple[object, ...]:
        """Let the error cross to another process, whatever a subclass's constructor takes."""
        return _without_init, (type(self), self.cause), self.__dict__


def _without_init(kind: type[InputError], cause: str) -> InputError:
    return kind.__new__(kind, cause)


class UnfinishedFile(InputError):
    """The file is empty, cut short or padded with zeros, as it is while it is being written."""

    code = "unfinished_file"


class UnknownFormat(InputError):
    """The file is in none of the formats that can be read."""

    code = "unknown_format"


class MissingPitch(InputError):
    """A height map states no pixel pitch, and none was given."""

    code = "missing_pitch"


class MissingUnit(InputError):
    """A file states no unit for its numbers, and none was given."""

    code = "missing_unit"


class MissingField(InputError):
    """A stitch has fewer fields than it must have."""

    code = "missing_field"

    def __init__(self, found: int, expected: int) -> None:
        super().__init__(
            f"the stitch has {found} of its {expected} fields: check that Mx saves every field, "
            "and that the line's `fields` setting is right"
        )


class EngineFailed(InputError):
    """An outside reconstruction program could not make a surface from these photos."""

    def __init__(self, cause: str, code: str = "reconstruction_failed") -> None:
        super().__init__(cause)
        self.code = code


class MissingResource(InputError):
    """The sample may be good, but something that is needed to measure it is absent.

    Callers of the Python API catch it as an `InputError`. Code that tells the two apart must catch
    this class first.
    """

    code = "missing_resource"


class DiskFull(MissingResource):
    """There is no room for scratch files."""

    code = "disk_full"


class NoLicence(MissingResource):
    """An outside program refuses to work until somebody signs in or renews its licence."""

    code = "no_licence"


class ProgramMissing(MissingResource):
    """An outside program is not installed, or is not set up so that it can be used."""

    code = "program_missing"


class ClusterError(MissingResource):
    """The Dask cluster cannot be used. `file` holds the scheduler's address."""

    code = "cluster_error"


def is_out_of_space(error: BaseException) -> bool:
    """Tell whether a full disk caused an error. Ask while the scratch files still exist."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, DiskFull):
            return True
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        cause = cause.__cause__ or cause.__context__
    try:
        scratch = Path(tempfile.gettempdir())
    except FileNotFoundError:  # Python could not write a test file into any scratch folder
        return True
    # Outside programs and some libraries give no error number, so look at the disk itself.
    return scratch.is_dir() and shutil.disk_usage(scratch).free < _LEAST_FREE_BYTES


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    """Provide a temporary folder. An error that a full disk caused is raised as `DiskFull`."""
    with _full_disk_errors():
        # On Windows, a program that was killed may hold its files for a moment longer.
        place = tempfile.TemporaryDirectory(
            prefix="surfgrade-", dir=parent, ignore_cleanup_errors=True
        )
    with place as folder, _full_disk_errors():
        yield Path(folder)


@contextmanager
def _full_disk_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, MissingResource) and is_out_of_space(error):
            raise DiskFull(f"the disk for scratch files is full ({error})") from error
        raise


@contextmanager
def library_errors(format_name: str) -> Iterator[None]:
    """Wrap another library's parser, which may report damage with any type of exception.

    No parser can tell damage from a file that is still being written, so both are `UnfinishedFile`.
    """
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:_LONGEST_DETAIL] or type(error).__name__
        raise UnfinishedFile(f"truncated or damaged {format_name}: {detail}") from error


@contextmanager
def naming_file(file: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name on an `InputError` that has none. An `OSError` becomes one too."""
    try:
        try:
            yield
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error
    except InputError as error:
        error.file = error.file or str(file)
        raise
