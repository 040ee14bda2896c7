"""One column's score as an image."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import wording
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_dashboards.templating import environment
from kernelgate_service.web.api import scores
from kernelgate_service.web.api.paging import Text

router = APIRouter()

Source = Annotated[scores.Source, Depends()]

_GREY = "#586176"
_BADGE_COLOURS = ((0.99, "#12703a"), (0.9, "#5c7408"), (0.7, "#935c00"), (0, "#bd1f33"))


@router.get("/badges/{vendor}.svg")
def badge(
    screen: ScreenDep,
    vendor: str,
    source: Source,
    backend: Text = None,
    variant: Text = None,
    job: Text = None,
) -> Response:
    service = screen.service
    with service.database.read() as session:
        targets = scores.targets(session, service.settings, screen.viewer, source)
    fitting = [
        target
        for target in targets
        if target.vendor.lower() == vendor.lower()
        and (backend or target.backend) == target.backend
        and (variant or target.variant) == target.variant
        and (job or target.job) == target.job
    ]
    plain = [target for target in fitting if not target.variant]
    # An address that fits several columns gets the lowest, since their sum is nobody's score.
    shown = min(plain or fitting, key=lambda target: target.scores[0].score or 0, default=None)
    named = f" {shown.job[:64]}" if shown and (job or len(fitting) > 1 or shown.variant) else ""
    text, colour = _reading(shown)
    template = environment("en").get_template("badge.svg")
    svg = template.render(label=f"{vendor[:64]}{named} conformance", text=text, colour=colour)
    headers = {
        "Cache-Control": "no-store" if screen.viewer.name else "max-age=300",
        "Content-Security-Policy": "default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(svg, headers=headers, media_type="image/svg+xml")


def _reading(target: scores.Target | None) -> tuple[str, str]:
    latest = target.scores[0] if target else None
    if not (target and latest and latest.score is not None):
        return "incomplete" if target and target.incomplete else "no results", _GREY
    cases = scores.applicable(latest.counts)
    text = f"{wording.percent(latest.score)} of {cases:,} cases, {latest.profile[:20]}"
    if target.incomplete:
        return f"{text}; the latest run is incomplete", _GREY
    return text, next(colour for least, colour in _BADGE_COLOURS if latest.score >= least)
