"""A station passes on a model's doubt and reasons, and does not use a model that only guesses."""

from contextlib import closing

import numpy as np

import surfgrade
from browsing import InProcessDashboard
from inprocess import FEATURES
from labelled import RAW
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.training import ModelOptions, train_model

TYPICAL_SQ = FEATURES["rough"]["P.Sq"]


def model_of(step):
    """Grade 2 has a P.Sq that is higher by `step`. Both grades have the same scatter."""
    examples = []
    for grade, factor in (("1", 1), ("2", 1 + step)):
        for number, scatter in enumerate(np.linspace(0.95, 1.05, 10).tolist()):
            features = {"P.Sq": TYPICAL_SQ * factor * scatter}
            measurement = surfgrade.Measurement(
                recipe="raw", recipe_digest=RAW.digest, features=features, sampling_um=(5.0, 5.0)
            )
            examples.append(Example(measurement, grade, f"{grade}/{number}"))
    return train_model(examples, [RAW], ModelOptions(method="linear")).model


def test_an_event_and_its_page_say_what_is_in_doubt_and_why(inprocess_station):
    station = inprocess_station()
    model_of(step=0.2).save(station.model)
    station.take("rough")
    station.finish(station.claim(), **{"P.Sq": 1.09 * TYPICAL_SQ})
    station.run()
    (event,) = station.events()
    assert (event.grade, event.possible_grades) == ("1", ["1", "2"])
    assert event.deciding_features == ["P.Sq"]
    with closing(InProcessDashboard(station)) as web:
        page = web.text(f"/samples/{event.acquisition}")
    assert "Grade 1 or 2: the model cannot tell" in page
    assert "Grade 1 and not 2, mainly because P.Sq is" in page


def test_samples_wait_until_a_model_that_guesses_is_accepted(inprocess_station):
    station = inprocess_station()
    model_of(step=0).save(station.model)
    station.take("rough")
    assert station.work() == []
    assert list(station.alarms()) == ["model_guesses"]
    surfgrade.adjust(station.model, station.model, accept_guessing=True)
    station.run()
    assert [event.grade in ("1", "2") for event in station.events()] == [True]
    assert station.alarms() == {}
