"""Starting a run by hand, with its parameters."""

import re
import secrets
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import ValidationError

from kernelgate_dashboards import addresses
from kernelgate_dashboards.screen import Screen, ScreenDep, go_to
from kernelgate_service.web.api.paging import Text
from kernelgate_service.web.manual.submitting import REF, Submission, submit
from kernelgate_service.web.manual.targets import InvalidSubmission, find_target

router = APIRouter()

_PARAMETER = "parameter."


async def _fields(request: Request) -> dict[str, str]:
    """Browsers send every line break as CR LF."""
    form = await request.form()
    return {key: str(value).replace("\r\n", "\n") for key, value in form.items()}


@router.get("/start")
def choose(screen: ScreenDep, repository: Text = None, ref: Text = None) -> Response:
    if screen.viewer.name is None:
        return go_to(addresses.url("/sign-in", back=screen.here()))
    return _form(screen, {"repository": repository or "", "ref": (ref or "").strip()})


@router.post("/start")
def start(screen: ScreenDep, fields: Annotated[dict[str, str], Depends(_fields)]) -> Response:
    given = {k.removeprefix(_PARAMETER): v for k, v in fields.items() if k.startswith(_PARAMETER)}
    try:
        submission = Submission(
            repository=fields.get("repository", ""),
            ref=fields.get("ref") or "HEAD",
            commit=fields.get("commit"),
            key=fields.get("key"),
            jobs=[fields["job"]] if fields.get("job") else [],
            parameters=given,
        )
        return go_to(f"/runs/{submit(screen.service, submission, screen.viewer)}")
    except ValidationError as error:
        first = error.errors()[0]
        return _form(screen, fields, InvalidSubmission(f"{first['loc'][-1]}: {first['msg']}"))
    except InvalidSubmission as refusal:
        return _form(screen, fields, refusal)


def _form(
    screen: Screen, fields: dict[str, str], refusal: InvalidSubmission | None = None
) -> Response:
    """What was typed stays, beside the reason for a refusal."""
    listed = [each.name for each in screen.service.settings.repositories]
    repositories = [name for name in listed if screen.viewer.can_write(name)]
    if not (repositories or screen.viewer.administrator):
        raise HTTPException(403, "Only people with write access to the repository may start a run.")
    target, repository, ref = None, fields.get("repository"), fields.get("ref") or "HEAD"
    try:
        if not re.fullmatch(REF, ref):
            raise InvalidSubmission(f"'{ref[:80]}' is not a branch or a tag")
        if repository in repositories:
            target = find_target(screen.service, repository, ref, screen.viewer)
    except InvalidSubmission as error:
        refusal = error
    return screen.render(
        "start.html",
        status=refusal.status if refusal else 200,
        repositories=repositories,
        fields=fields,
        target=target,
        once=secrets.token_hex(16),
        problem=refusal and str(refusal),
    )
