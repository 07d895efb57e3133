"""The line that only watches a folder: every file that arrives there is a sample."""

from surfgrade.daemon.lines.inbox.config import InboxLineConfig
from surfgrade.daemon.lines.inbox.watcher import Inbox
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.drivers.devices import DeviceError
from surfgrade.protocols.commands import Trigger

_NO_TRIGGERS = 'this line only takes the files in its inbox: for triggers, set kind = "instrument"'


class InboxLine:
    """A `Line` without triggers."""

    devices: tuple[str, ...] = ("inbox",)

    def __init__(self, config: InboxLineConfig, context: LineContext) -> None:
        self._inbox = Inbox(config, context)

    def refusal(self, trigger: Trigger, waiting: int) -> str | None:
        return _NO_TRIGGERS

    def capture(self, sample: Sample) -> None:
        raise DeviceError(_NO_TRIGGERS)

    def idle(self) -> None:
        self._inbox.poll()

    def close(self) -> None:
        pass
