"""Pull requests, issues, comments, reactions and labels."""

from github_standin.pull_request import PullRequest
from github_standin.records import Comment, Issue
from github_standin.repository import Repository
from github_standin.routing import Answer, Refusal, Request, Routes, text

routes: Routes = Routes()
_MAX_BODY = 65536
_REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


def _issue(request: Request, level: str = "read") -> Issue:
    issues = request.repository().issues
    issue = next((i for i in issues.values() if str(i.number) == request.parts["number"]), None)
    if issue is None:
        raise Refusal(404, "Not Found")
    request.repository("pull_requests" if isinstance(issue, PullRequest) else "issues", level)
    return issue


def _pull(request: Request, level: str = "read") -> PullRequest:
    pull = _issue(request, level)
    if not isinstance(pull, PullRequest):
        raise Refusal(404, "Not Found")
    return pull


def _comment(request: Request) -> Comment:
    for issue in request.repository("pull_requests", "write").issues.values():
        for comment in issue.comments:
            if str(comment.id) == request.parts["id"]:
                return comment
    raise Refusal(404, "Not Found")


def _listed(request: Request, repository: Repository) -> list[Issue]:
    state = request.query.get("state", "open")
    issues = [issue for issue in repository.issues.values() if state in ("all", issue.state)]
    if request.query.get("sort") == "updated":
        issues.sort(key=lambda issue: issue.updated_at)
    return issues if request.query.get("direction") == "asc" else issues[::-1]


@routes.on("GET", "/repos/{repository}/pulls")
def list_pulls(request: Request) -> Answer:
    issues = _listed(request, request.repository("pull_requests"))
    pulls = [issue.json() for issue in issues if isinstance(issue, PullRequest)]
    return request.page([{k: v for k, v in pull.items() if k != "merged"} for pull in pulls])


@routes.on("GET", "/repos/{repository}/pulls/{number}")
def get_pull(request: Request) -> Answer:
    return Answer(_pull(request).json())


@routes.on("GET", "/repos/{repository}/pulls/{number}/reviews")
def list_reviews(request: Request) -> Answer:
    """States are upper case here, and lower case in webhooks."""
    return request.page([r | {"state": r["state"].upper()} for r in _pull(request).reviews])


@routes.on("GET", "/repos/{repository}/issues")
def list_issues(request: Request) -> Answer:
    issues = _listed(request, request.repository("issues"))
    creator, since = request.query.get("creator"), request.query.get("since", "")
    return request.page(
        [i.issue_json() for i in issues if creator in (None, i.author) and i.updated_at >= since]
    )


@routes.on("POST", "/repos/{repository}/issues")
def create_issue(request: Request) -> Answer:
    issue = request.repository("issues", "write").open_issue(
        request.login,
        text(request.body, "title", 256, required=True),
        text(request.body, "body", _MAX_BODY),
    )
    issue.labels = list(request.body.get("labels", []))
    return Answer(issue.issue_json(), 201)


@routes.on("PATCH", "/repos/{repository}/issues/{number}")
def update_issue(request: Request) -> Answer:
    issue = _issue(request, "write")
    if request.body.get("state", "open") not in ("open", "closed"):
        raise Refusal(422, "state must be open or closed")
    issue.title = text(request.body, "title", 256) or issue.title
    issue.body = text(request.body, "body", _MAX_BODY) or issue.body
    issue.state = request.body.get("state", issue.state)
    issue.updated_at = request.github.timestamp()
    return Answer(issue.issue_json())


@routes.on("GET", "/repos/{repository}/issues/{number}/events")
def list_events(request: Request) -> Answer:
    return request.page(_issue(request).events)


@routes.on("GET", "/repos/{repository}/issues/{number}/comments")
def list_comments(request: Request) -> Answer:
    since = request.query.get("since", "")
    return request.page([c.json() for c in _issue(request).comments if c.created_at >= since])


@routes.on("POST", "/repos/{repository}/issues/{number}/comments")
def create_comment(request: Request) -> Answer:
    issue, body = _issue(request, "write"), text(request.body, "body", _MAX_BODY, required=True)
    return Answer(request.repository().comment(issue, request.login, body).json(), 201)


@routes.on("PATCH", "/repos/{repository}/issues/comments/{id}")
def update_comment(request: Request) -> Answer:
    comment = _comment(request)
    comment.body = text(request.body, "body", _MAX_BODY, required=True)
    comment.edits += 1
    return Answer(comment.json())


@routes.on("POST", "/repos/{repository}/issues/comments/{id}/reactions")
def react(request: Request) -> Answer:
    comment, content = _comment(request), request.body.get("content")
    if content not in _REACTIONS:
        raise Refusal(422, "content is not included in the list")
    if content in comment.reactions:
        return Answer({"content": content})
    comment.reactions.append(content)
    return Answer({"content": content}, 201)


@routes.on("POST", "/repos/{repository}/issues/{number}/labels")
def add_labels(request: Request) -> Answer:
    pull = _pull(request, "write")
    for name in request.body.get("labels", []):
        pull.label(request.login, text({"name": name}, "name", 50, required=True))
    return Answer([{"name": name} for name in pull.labels])


@routes.on("DELETE", "/repos/{repository}/issues/{number}/labels/{name}")
def remove_label(request: Request) -> Answer:
    pull = _pull(request, "write")
    if request.parts["name"] not in pull.labels:
        raise Refusal(404, "Label does not exist")
    pull.unlabel(request.login, request.parts["name"])
    return Answer([{"name": name} for name in pull.labels])
