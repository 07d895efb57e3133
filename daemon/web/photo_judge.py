"""The child process that judges a test photo, because a raw file may crash its reader.

It answers a `Question` with a `TrialPhoto`, or with a text that says why there is none.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.mat import Mat
from surfgrade.lazy import lazy_module
from surfgrade.processes import connect_to_parent

if TYPE_CHECKING:
    from surfgrade.analysis.photos.reconstruction import trial_photo
else:
    trial_photo = lazy_module("surfgrade.analysis.photos.reconstruction.trial_photo")


class Question(msgspec.Struct, frozen=True):
    """A photo's file, and the mat that it should show."""

    file: str
    mat: Mat | None


def _serve() -> None:
    parent = connect_to_parent()
    judge_photo = trial_photo.judge_photo  # this loads the libraries, before the photo is there
    for message in parent:
        question = msgspec.json.decode(message, type=Question)
        try:
            parent.send(msgspec.json.encode(judge_photo(Path(question.file), question.mat)))
        except InputError as error:
            parent.send(msgspec.json.encode(error.cause))


if __name__ == "__main__":
    _serve()
