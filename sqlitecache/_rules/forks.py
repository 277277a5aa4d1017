"""Tell the objects that hold connections, threads or locks when their process forks."""

import os
import weakref


class ForkAware:
    def __init__(self) -> None:
        _aware.add(self)

    def before_fork(self) -> None:
        """Called in the parent."""

    def after_fork(self, *, child: bool) -> None:
        """Called on both sides. In the child, no other thread has survived."""


_aware: "weakref.WeakSet[ForkAware]" = weakref.WeakSet()


def _before() -> None:
    for member in list(_aware):
        member.before_fork()


def _after(*, child: bool) -> None:
    for member in list(_aware):
        member.after_fork(child=child)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before, after_in_parent=lambda: _after(child=False), after_in_child=lambda: _after(child=True)
    )
