"""What is raised when the fault lies in the user's input rather than in this program."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class InputError(ValueError):
    """A file or setting cannot be used. Prints as `file: cause`; programs branch on `code`."""

    code = "bad_input"

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file: str | None = None

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}" if self.file else self.cause


class UnfinishedFile(InputError):
    """Empty, cut short or padded with zeros: how a file looks while it is still being written."""

    code = "unfinished_file"


class UnknownFormat(InputError):
    code = "unknown_format"


class MissingPitch(InputError):
    code = "missing_pitch"


class MissingUnit(InputError):
    code = "missing_unit"


@contextmanager
def library_errors(format_name: str) -> Iterator[None]:
    """Around another library's parser, which reports damage through any type of exception.

    None of them can tell damage from a writer that has not finished.
    """
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise UnfinishedFile(f"truncated or damaged {format_name}: {detail}") from error


@contextmanager
def blaming(file: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name on any InputError that has none, and on operating-system errors."""
    try:
        try:
            yield
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error
    except InputError as error:
        error.file = error.file or str(file)
        raise
