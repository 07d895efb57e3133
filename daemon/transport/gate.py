"""The earlier name of AccessControl."""

from surfgrade.daemon.transport.access import AccessControl, Caller

__all__ = ["Caller", "Gate"]


class Gate(AccessControl):
    is_news = AccessControl.should_report
