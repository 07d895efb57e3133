"""The run's samples, their model, and the verdicts that a station gives when nothing goes wrong."""

import hashlib
import random
import shutil

import inline
from harness import RunningStation
from specimens import rough, zygo_dat

SHAPE = (32, 32)
SQ_UM = {"1": 0.9, "2": 1.0, "3": 1.1}  # so close that the grades overlap, and scores vary
_VERDICT = ("grade", "score", "confidence", "passed", "reason", "model", "features")


def content_of(number):
    sq_um = random.Random(number).uniform(0.85, 1.15)
    return zygo_dat(rough(number, SHAPE, sq_um))


def sha256_of(number):
    return hashlib.sha256(content_of(number)).hexdigest()


def verdict_of(event):
    return {name: event[name] for name in _VERDICT}


def drop(number, inbox):
    """The file arrives whole, under its final name."""
    (inbox / ".part").write_bytes(content_of(number))
    (inbox / ".part").rename(inbox / f"{number:05}.dat")


def train_model(folder):
    """Return a model under which some samples pass and some fail."""
    for grade, sq_um in SQ_UM.items():
        (folder / grade).mkdir(parents=True)
        for number in range(8):
            heights_um = rough([int(grade), number], SHAPE, sq_um)
            (folder / grade / f"{number}.dat").write_bytes(zygo_dat(heights_um))
    model = folder / "model.json"
    inline.surfgrade("train", folder, "--recipe", "raw", "--method", "ordinal", "--out", model)
    inline.surfgrade("adjust", model, "--pass-to", 2.2, "--out", model)
    return model


def new_station(folder, model, **tables):
    """It has the model, and has not been started."""
    station = RunningStation(folder, False, tables)
    station.configure(coating={"recipe": "raw"}, inbox={"settle_s": 0.1, "patience_s": 600})
    (folder / "models").mkdir(exist_ok=True)
    shutil.copy(model, folder / "models" / "coating.json")
    return station


def undisturbed_verdicts(folder, model, count):
    """Send all samples through a station of their own. The result is by checksum."""
    station = new_station(folder, model)
    for number in range(count):
        drop(number, station.inbox)
    station.start()
    try:
        events = station.events(count, timeout_s=150 + count)
    finally:
        station.stop()
        station.client.close()
    return {event["source"]["sha256"]: verdict_of(event) for event in events}
