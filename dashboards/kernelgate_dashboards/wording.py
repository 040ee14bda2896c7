"""Times, sizes and shares, as people read them."""

from collections.abc import Callable
from datetime import datetime

from markupsafe import Markup

from kernelgate_service.core import clock

Translate = Callable[[str], str]


def duration(_: Translate, seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 59.5:
        return _("%(n)s s") % {"n": f"{max(0, seconds):.{int(seconds < 9.95)}f}"}
    if seconds < 90 * 60:
        return _("%(n)s min") % {"n": round(seconds / 60)}
    if seconds < 48 * 3600:
        return _("%(n)s h") % {"n": f"{seconds / 3600:.1f}".removesuffix(".0")}
    return _("%(n)s days") % {"n": round(seconds / 86400)}


def elapsed(_: Translate, start: datetime | None, end: datetime | None = None) -> str:
    return duration(_, ((end or clock.now()) - start).total_seconds() if start else None)


def ago(_: Translate, moment: datetime | None) -> Markup:
    if moment is None:
        return Markup("–")
    seconds = (clock.now() - moment).total_seconds()
    text = _("just now") if seconds < 60 else _("%(span)s ago") % {"span": duration(_, seconds)}
    stamp = moment.isoformat(timespec="seconds")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(stamp, text)


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.{int(unit != 'B')}f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def percent(share: float | None) -> str:
    """Never rounds to all or nothing, which would hide a failure or a pass."""
    if share is None:
        return "–"
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"


def count(number: int) -> str:
    return f"{number:,}"
