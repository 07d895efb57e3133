"""What can be done with each photo before the others are there."""

from dataclasses import dataclass
from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.reconstruction.markers import MarkerFinder, Sighting
from surfgrade.analysis.photos.reconstruction.photos import Photo, read_photo


@dataclass(frozen=True, slots=True, eq=False)
class Shot:
    name: str
    photo: Photo
    sighting: Sighting


@dataclass(frozen=True, slots=True)
class Spoilt:
    name: str
    fault: str  # a key of checks.ADVICE
    detail: str = ""


def prepare(path: Path, finder: MarkerFinder) -> Shot | Spoilt:
    name = path.name.encode(errors="replace").decode()
    try:
        photo = read_photo(path)
    except InputError as error:
        return Spoilt(name, "unreadable", error.cause)
    return Shot(name, photo, finder.find(photo))
