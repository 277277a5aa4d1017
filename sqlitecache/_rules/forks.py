"""Tell the objects that hold connections, threads or locks when their process forks."""

import os
import threading
import weakref


class ForkAware:
    def __init__(self) -> None:
        self.start_afresh()
        _aware[id(self)] = self

    def start_afresh(self) -> None:
        """Make what cannot cross a fork. Called at first, and again in each child, where no other thread survives."""

    def before_fork(self) -> None:
        """Called in the parent."""

    def after_fork(self) -> None:
        """Called in the parent."""


_aware: "weakref.WeakValueDictionary[int, ForkAware]" = weakref.WeakValueDictionary()
_forking = threading.local()


def _before() -> None:
    # Other threads may add members meanwhile, so the same ones, oldest first, are told on both sides.
    _forking.members = [member for reference in _aware.valuerefs() if (member := reference())]
    for member in _forking.members:
        member.before_fork()


def _after(*, child: bool) -> None:
    for member in vars(_forking).pop("members", ()):
        member.start_afresh() if child else member.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before, after_in_parent=lambda: _after(child=False), after_in_child=lambda: _after(child=True)
    )
