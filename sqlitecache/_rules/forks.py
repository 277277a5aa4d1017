"""Tell the objects that hold connections, threads or locks when their process forks."""

import os
import threading
import weakref


class ForkAware:
    def __init__(self) -> None:
        notice_fork()
        self.start_afresh()
        _aware[id(self)] = self

    def start_afresh(self) -> None:
        """Make what cannot cross a fork. Called at first, and again in each child, where no other thread survives."""

    def before_fork(self) -> None:
        """Called in the parent, unless the fork skips Python's hooks."""

    def after_fork(self) -> None:
        """Likewise."""


_aware: "weakref.WeakValueDictionary[int, ForkAware]" = weakref.WeakValueDictionary()
_forking = threading.local()
_process = os.getpid()
_noticing: "dict[int, threading.RLock]" = {}  # by process, since an inherited lock may be held for good


def notice_fork() -> None:
    """Start afresh if this is a child that has not done so yet. Servers such as uWSGI fork without telling Python."""
    global _process
    if (process := os.getpid()) != _process:
        with _noticing.setdefault(process, threading.RLock()):
            if process != _process:
                for member in _members():
                    member.start_afresh()
                _process = process


def _members() -> list[ForkAware]:
    """Return them, the oldest first."""
    return [member for reference in _aware.valuerefs() if (member := reference())]


def _before() -> None:
    notice_fork()
    _forking.members = _members()  # other threads may add some meanwhile
    for member in _forking.members:
        member.before_fork()


def _in_parent() -> None:
    for member in vars(_forking).pop("members", ()):
        member.after_fork()


def _in_child() -> None:
    vars(_forking).clear()
    notice_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
