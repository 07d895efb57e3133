"""A station passes on a model's doubt and reasons, and does not use a model that only guesses."""

from contextlib import closing

import numpy as np
import pytest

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


def test_a_regrade_is_refused_with_the_reason_that_the_model_guesses(inprocess_station):
    station = inprocess_station()
    station.take("rough")
    station.work()
    model_of(step=0).save(station.model)
    with pytest.raises(surfgrade.StationError, match="no better than guessing"):
        station.client().regrade("coating")


def test_a_score_is_not_rounded_across_the_limit_of_its_product(inprocess_station):
    def graded(lot):
        client.changeover("coating", lot, "satin")
        station.take("rough")
        station.finish(station.claim(), **{"P.Sq": 1.09 * TYPICAL_SQ})
        station.run()
        return station.events()[-1]

    station = inprocess_station()
    model_of(step=0.2).save(station.model)
    client = station.client()
    score = graded("1").score
    rounded = round(score, 2)
    limit = (score + rounded) / 2  # the score fails, and the rounded score would pass
    limits = {"score": {"min" if rounded > score else "max": limit}}
    client.products.set("coating", "satin", limits=limits, reason="drawing")
    assert graded("2").passed is False
    with closing(InProcessDashboard(station)) as web:
        assert f">{rounded:.2f}<" in web.ask("/samples?lot=1").text
        assert f">{rounded:.2f}<" not in web.ask("/samples?lot=2").text
