"""A vendor's score as an image."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import wording
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_dashboards.templating import environment
from kernelgate_service.web.api import scores
from kernelgate_service.web.api.paging import Text

router = APIRouter()

Source = Annotated[scores.Source, Depends()]

_BADGE_COLOURS = ((0.99, "#12703a"), (0.9, "#5c7408"), (0.7, "#935c00"), (0, "#bd1f33"))


@router.get("/badges/{vendor}.svg")
def badge(
    screen: ScreenDep, vendor: str, source: Source, backend: Text = None, variant: Text = None
) -> Response:
    service = screen.service
    with service.database.read() as session:
        targets = scores.targets(session, service.settings, screen.viewer, source)
    latest = [
        target.scores[0]
        for target in targets
        if target.vendor.lower() == vendor.lower()
        and target.backend == (backend or target.backend)
        and target.variant == (variant or "")
    ]
    total = sum(scores.applicable(each.counts) for each in latest)
    text, colour = "no results", "#586176"
    if total:
        share = sum(scores.conforming(each.counts) for each in latest) / total
        profiles = "/".join(sorted({each.profile[:20] for each in latest}))
        text = f"{wording.percent(share)} of {total:,} cases, {profiles}"
        colour = next(colour for least, colour in _BADGE_COLOURS if share >= least)
    template = environment("en").get_template("badge.svg")
    svg = template.render(label=f"{vendor[:64]} conformance", text=text, colour=colour)
    headers = {
        "Cache-Control": "no-store" if screen.viewer.name else "max-age=300",
        "Content-Security-Policy": "default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(svg, headers=headers, media_type="image/svg+xml")
