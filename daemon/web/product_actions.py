"""The part of the HTTP API that changes products. Each docstring goes into its description."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
from litestar import post
from litestar.params import JSONBody
from msgspec import Meta, Struct, structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.quality.limits import SCORE, GoodSamples, Spec, spec_of
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.web import product_view
from surfgrade.daemon.web.actions import needs_engineer, needs_json, sender_of, station_client
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.product_pages import history_of
from surfgrade.daemon.web.trainings import MODEL_FILE, Candidate, TrainingRequest
from surfgrade.protocols.commands import Label, Reason, Sha256
from surfgrade.protocols.products import Limit, Product

FOR_ENGINEERS: dict[str, Any] = {
    "guards": [needs_engineer, needs_json],
    "status_code": 200,
    "sync_to_thread": True,
}
VersionSeen = Annotated[int, Meta(description="The version that you read. If it has changed: 409")]


class Done(Struct, frozen=True, omit_defaults=True):
    """The change was made."""

    version: Annotated[int | None, Meta(description="The product's new version")] = None
    samples: Annotated[int | None, Meta(description="How many samples it concerned")] = None


class ProductName(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Names a product."""

    line: Label
    name: Label


class NewLimits(ProductName, frozen=True, kw_only=True):
    """Limits that replace all of a product's earlier ones."""

    reason: Reason
    after_version: VersionSeen
    limits: dict[Label, Limit]
    good: Annotated[GoodSamples | None, Meta(description="What they were proposed from")] = None


class RollBack(ProductName, frozen=True, kw_only=True):
    """An earlier version to put in force again."""

    reason: Reason
    version: int


class Retirement(ProductName, frozen=True, kw_only=True):
    """A product of which no more samples are to be taken."""

    reason: Reason


class NewTraining(ProductName, frozen=True, kw_only=True):
    """A product to train a model for."""

    order: Annotated[Reason | None, Meta(description="The grades, with commas between")] = None


class Activation(ProductName, frozen=True, kw_only=True):
    """A trained model to put in force, with the scores that pass under it."""

    reason: Reason
    after_version: VersionSeen
    model: Annotated[Sha256, Meta(description="The digest of the model that you have looked at")]
    limits: Annotated[dict[Label, Limit], Meta(description="Only `score` is read")]


@post("/api/products", **FOR_ENGINEERS)
def add_product(request: DashboardRequest, data: JSONBody[ProductName]) -> Done:
    """Adds a product, without limits or a model. It needs the role `engineer`."""
    with engineer_client(request) as client:
        if client.products.history(data.line, data.name):
            raise Problem(409, f"the line {data.line} already has a product {data.name}")
        added = client.products.set(data.line, data.name, reason="Added", after_version=0)
    return Done(added.version)


@post("/api/products/limits", **FOR_ENGINEERS)
def set_limits(request: DashboardRequest, data: JSONBody[NewLimits]) -> Done:
    """Replaces a product's limits. It needs the role `engineer`."""
    history = history_of(request.dashboard, data.line, data.name)
    with engineer_client(request) as client:
        spec = _spec(data.limits, data.good or _good_of(history))
        changed = client.products.set(
            data.line, data.name, reason=data.reason, limits=spec, after_version=data.after_version
        )
    return Done(changed.version)


@post("/api/products/roll-back", **FOR_ENGINEERS)
def roll_back(request: DashboardRequest, data: JSONBody[RollBack]) -> Done:
    """Stores an earlier version of a product as its next one. It needs the role `engineer`."""
    with engineer_client(request) as client:
        changed = client.products.roll_back(
            data.line, data.name, reason=data.reason, version=data.version
        )
    return Done(changed.version)


@post("/api/products/retire", **FOR_ENGINEERS)
def retire(request: DashboardRequest, data: JSONBody[Retirement]) -> Done:
    """Has a line refuse new samples of a product. It needs the role `engineer`."""
    with engineer_client(request) as client:
        return Done(client.products.retire(data.line, data.name, reason=data.reason).version)


@post("/api/products/train", **FOR_ENGINEERS)
def train(request: DashboardRequest, data: JSONBody[NewTraining]) -> Done:
    """Starts to train a model on the panel's grades. It needs the role `engineer`."""
    dashboard = request.dashboard
    history = history_of(dashboard, data.line, data.name)
    last = history[-1] if history else None
    present = product_view.model_file(dashboard, data.line, data.name, last)
    training = TrainingRequest(
        line=data.line,
        product=last.name if last else data.name,
        order=[grade.strip() for grade in (data.order or "").split(",") if grade.strip()],
        present_model=str(present) if present else None,
        by=sender_of(request),
    )
    dashboard.trainings.start(training)
    return Done()


@post("/api/products/discard", **FOR_ENGINEERS)
def discard(request: DashboardRequest, data: JSONBody[ProductName]) -> Done:
    """Stops a product's training, or deletes its result. It needs the role `engineer`."""
    request.dashboard.trainings.discard(data.line, data.name)
    return Done()


@post("/api/products/activate", **FOR_ENGINEERS)
def activate(request: DashboardRequest, data: JSONBody[Activation]) -> Done:
    """Puts a product's newly trained model in force. It needs the role `engineer`."""
    trainings = request.dashboard.trainings
    history = history_of(request.dashboard, data.line, data.name)
    candidate = trainings.candidate(data.line, data.name)
    if not candidate or candidate.digest != data.model:
        raise Problem(409, "this model was activated or replaced meanwhile: reload the page")
    last = history[-1] if history else None
    present = product_view.model_file(request.dashboard, data.line, data.name, last)
    if candidate.present_file != (str(present) if present else None):
        raise Problem(409, "the product has got another model since this training: train again")
    recipe = product_view.recipe_of(request.dashboard.config.lines[data.line], last)
    if candidate.recipe_digest != recipe.digest:
        raise Problem(409, "the product has got another recipe since this training: train again")
    limits = dict(last.limits) if last else {}
    if SCORE in data.limits:
        limits[SCORE] = data.limits[SCORE]
    elif SCORE in limits or candidate.own_limits != (None, None):
        raise Problem(409, _why_score_limit_is_needed(candidate))
    with engineer_client(request) as client:
        changed = client.products.set(
            data.line,
            data.name,
            reason=data.reason,
            limits=_spec(limits, _good_of(history)),
            model=trainings.folder(data.line, data.name) / MODEL_FILE,
            after_version=data.after_version,
        )
    trainings.discard(data.line, data.name)
    return Done(changed.version)


@contextmanager
def engineer_client(request: DashboardRequest) -> Iterator[Client]:
    """As `station_client`. It also turns bad input into a Problem."""
    try:
        with station_client(request) as client:
            yield client
        request.dashboard.monitor.poll_soon()
    except InputError as error:
        raise Problem(409, str(error)) from error


def _why_score_limit_is_needed(candidate: Candidate) -> str:
    if candidate.scores:
        return "give the scores that pass, or else samples that fail today would pass"
    return (
        "this product has a limit on the score, and the new model gives no score: "
        "train again, and give the order of the grades"
    )


def _spec(limits: dict[str, Limit], good: GoodSamples | None) -> Spec:
    """The rate of false rejects is left out, since the limits may have been moved by hand."""
    known = good and structs.replace(good, false_reject_rate=None)
    return structs.replace(spec_of(msgspec.to_builtins(limits)), good=known)


def _good_of(history: list[Product]) -> GoodSamples | None:
    good = history[-1].good if history else None
    return msgspec.convert(good, GoodSamples) if good else None


HANDLERS = [add_product, set_limits, roll_back, retire, train, discard, activate]
