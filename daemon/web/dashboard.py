"""What all requests share, and how a request reaches it."""

from pathlib import Path
from typing import Any

from litestar import Request

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.store.index_queries import SampleFilter, count_samples
from surfgrade.daemon.web import local_accounts
from surfgrade.daemon.web.captures import CaptureHistory
from surfgrade.daemon.web.guard import Guard
from surfgrade.daemon.web.logins import Visitor
from surfgrade.daemon.web.models import ModelFinder
from surfgrade.daemon.web.monitor import StationMonitor
from surfgrade.daemon.web.pictures import PictureCache
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.trainings import Trainings


class Dashboard:
    """The parts of the dashboard that live as long as its process. Any thread may use them."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.data = Path(config.data)
        self.guard = Guard(config)
        self.index = SampleIndex(self.data)
        self.monitor = StationMonitor(config, self.index)
        self.models = ModelFinder(config)
        self.pictures = PictureCache()
        self.captures = CaptureHistory()
        self.trainings = Trainings(config)

    def check_line(self, name: str | None) -> None:
        """Raise Problem if the station has no such line, and has no samples of one either."""
        if name is None or name in self.config.lines or self.index.share < 1:
            return
        if not count_samples(self.index, SampleFilter(line=name)):
            raise Problem(400, str(self.config.unknown_line(name)))


class DashboardRequest(Request[Any, Any, Any]):
    """A request, with what `GuardMiddleware` has added to it."""

    @property
    def dashboard(self) -> Dashboard:
        """The dashboard that serves the request."""
        dashboard: Dashboard = self.scope["state"]["dashboard"]
        return dashboard

    @property
    def visitor(self) -> Visitor | None:
        """Who sent the request. None if that is not known, as on the login page."""
        return self.scope["state"].get("visitor")

    def may_configure(self) -> bool:
        """Whether the sender may change products and lines. Call it in a thread.

        With a login, that needs the role `engineer`. Without one, it depends on the account under
        which the browser runs, so that a screen for operators cannot change limits.
        """
        if self.dashboard.guard.logins:
            return self.visitor is not None and self.visitor.role == "engineer"
        client, server = self.scope["client"], self.scope["server"]
        if not client or not server:
            return False
        account = local_accounts.account_of(client, (server[0], server[1] or 0))
        return local_accounts.looks_after_station(account)
