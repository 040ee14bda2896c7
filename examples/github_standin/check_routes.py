"""Check runs and commit statuses."""

from dataclasses import replace

from github_standin.records import Check
from github_standin.repository import Repository
from github_standin.routing import Answer, Refusal, Request, Routes, text

routes: Routes = Routes()
_CONCLUSIONS = "action_required cancelled failure neutral skipped success timed_out"
_MAX_OUTPUT_BYTES = 65535
_MAX_STATUSES = 1000


def _repository_for_app(request: Request) -> Repository:
    if request.login and request.caller and request.caller.kind != "installation":
        raise Refusal(403, "You must authenticate via a GitHub App.")
    return request.repository("checks", "write")


def _commit(repository: Repository, sha: str) -> str:
    if sha not in repository.git.commits:
        raise Refusal(422, f"No commit found for SHA: {sha}")
    return sha


def _url(request: Request, key: str) -> str:
    url = text(request.body, key, 2000)
    if url and not url.startswith(("http://", "https://")):
        raise Refusal(422, f"{key} must use http(s) scheme")
    return url


def _updated(check: Check, request: Request) -> Check:
    body, check = request.body, replace(check)
    if body.get("conclusion") or body.get("status") == "completed":
        if body.get("conclusion") not in _CONCLUSIONS.split():
            raise Refusal(422, f"conclusion must be one of: {_CONCLUSIONS}")
        check.state = body["conclusion"]
    elif body.get("status", "queued") not in ("queued", "in_progress"):
        raise Refusal(422, "status must be one of: queued in_progress completed")
    elif check.pending:  # A conclusion cannot be taken back; that takes a new check run.
        check.state = body.get("status", check.state)
    if (output := body.get("output")) is not None:
        check.title = text(output, "title", 1024, required=True)
        summary = text(output, "summary", _MAX_OUTPUT_BYTES, required=True)
        details = text(output, "text", _MAX_OUTPUT_BYTES)
        if max(len(summary.encode()), len(details.encode())) > _MAX_OUTPUT_BYTES:
            raise Refusal(422, f"output exceeds a maximum bytesize of {_MAX_OUTPUT_BYTES}")
        check.text = f"{summary}\n\n{details}".strip()
    check.actions = body.get("actions", check.actions)
    if len(check.actions) > 3:
        raise Refusal(422, "No more than 3 actions are allowed")
    for action in check.actions:
        for key, limit in ("label", 20), ("identifier", 20), ("description", 40):
            text(action, key, limit, required=True)
    check.url = _url(request, "details_url") or check.url
    check.external_id = text(body, "external_id", 1024) or check.external_id
    return check


@routes.on("POST", "/repos/{repository}/check-runs")
def create_check_run(request: Request) -> Answer:
    repository = _repository_for_app(request)
    name = text(request.body, "name", 255, required=True)
    sha = _commit(repository, text(request.body, "head_sha", 64, required=True))
    check = _updated(Check(request.github.next_id(), name, sha, "queued", is_run=True), request)
    repository.check_history.append(check)
    return Answer(check.run_json(), 201)


@routes.on("PATCH", "/repos/{repository}/check-runs/{id}")
def update_check_run(request: Request) -> Answer:
    history = _repository_for_app(request).check_history
    for index, check in enumerate(history):
        if check.is_run and str(check.id) == request.parts["id"]:
            history[index] = _updated(check, request)
            return Answer(history[index].run_json())
    raise Refusal(404, "Not Found")


@routes.on("GET", "/repos/{repository}/commits/{sha}/check-runs")
def list_check_runs(request: Request) -> Answer:
    repository = request.repository("checks")
    sha = _commit(repository, request.parts["sha"])
    everything = request.query.get("filter") == "all"
    checks = repository.check_history if everything else repository.checks(sha).values()
    runs = [
        check.run_json()
        for check in checks
        if check.is_run
        and check.sha == sha
        and request.query.get("check_name") in (None, check.name)
    ]
    return request.page(runs[::-1], "check_runs")


@routes.on("POST", "/repos/{repository}/statuses/{sha}")
def create_status(request: Request) -> Answer:
    repository = request.repository("statuses", "write")
    sha, state = _commit(repository, request.parts["sha"]), request.body.get("state")
    context = text(request.body, "context", 255) or "default"
    description = text(request.body, "description", 140)
    if state not in ("error", "failure", "pending", "success"):
        raise Refusal(422, "state is not included in the list")
    if any(ord(character) > 0xFFFF for character in context + description):
        raise Refusal(422, "description doesn't accept 4-byte Unicode")
    if sum((c.sha, c.name) == (sha, context) for c in repository.check_history) >= _MAX_STATUSES:
        raise Refusal(422, "This SHA and context has reached the maximum number of statuses.")
    url = _url(request, "target_url")
    status = Check(request.github.next_id(), context, sha, state, description, url=url)
    repository.check_history.append(status)
    return Answer({"id": status.id, "state": state, "context": context}, 201)
