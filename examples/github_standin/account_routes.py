"""Apps, users, permissions, teams and the OAuth web flow."""

import secrets
from urllib.parse import urlencode

from github_standin.auth import Caller
from github_standin.records import user_json
from github_standin.routing import Answer, Refusal, Request, Routes

routes: Routes = Routes()
_TOKEN_SECONDS = 3600


@routes.on("GET", "/repos/{repository}/installation")
def get_installation(request: Request) -> Answer:
    app = request.github.app
    if not app or request.parts["repository"].lower() not in request.github.repositories:
        raise Refusal(404, "Not Found")
    return Answer({"id": app.installation_id, "permissions": app.permissions, "events": app.events})


@routes.on("POST", "/app/installations/{id}/access_tokens")
def create_installation_token(request: Request) -> Answer:
    github = request.github
    if not github.app or request.parts["id"] != str(github.app.installation_id):
        raise Refusal(404, "Not Found")
    token = f"ghs_{secrets.token_hex(18)}"
    github.tokens[token] = Caller(github.app.login, "installation", github.now() + _TOKEN_SECONDS)
    return Answer({"token": token, "expires_at": github.timestamp(_TOKEN_SECONDS)}, 201)


@routes.on("GET", "/user")
def get_user(request: Request) -> Answer:
    if request.caller and request.caller.kind != "user":
        raise Refusal(403, "Resource not accessible by integration")
    return Answer(user_json(request.login))


@routes.on("GET", "/repos/{repository}")
def get_repository(request: Request) -> Answer:
    repository = request.repository()
    if request.caller is None or request.caller.kind != "user":
        return Answer(repository.json())
    role = repository.role(request.login)
    allowed = {"admin": role == "admin", "push": role not in ("read", "triage"), "pull": True}
    return Answer(repository.json() | {"permissions": allowed})


@routes.on("GET", "/repos/{repository}/collaborators/{user}/permission")
def get_permission(request: Request) -> Answer:
    repository, user = request.repository(), request.parts["user"]
    if request.login not in request.github.bot_logins and repository.role(request.login) == "read":
        raise Refusal(403, "Must have push access to view collaborator permission.")
    role = repository.role(user)
    permission = {"maintain": "write", "triage": "read"}.get(role, role)
    return Answer({"permission": permission, "role_name": role, "user": user_json(user)})


@routes.on("GET", "/orgs/{organisation}/teams/{team}/memberships/{user}")
def get_membership(request: Request) -> Answer:
    members = request.github.teams.get("{organisation}/{team}".format_map(request.parts), ())
    if not request.login or request.parts["user"] not in members:
        raise Refusal(404, "Not Found")
    return Answer({"state": "active", "role": "member"})


@routes.on("GET", "/login/oauth/authorize")
def authorize(request: Request) -> Answer:
    github, query = request.github, request.query
    if query.get("client_id") != github.oauth_client_id or "redirect_uri" not in query:
        raise Refusal(404, "Not Found")
    reply = {"error": "access_denied"}
    if github.browser_user:
        reply = {"code": secrets.token_hex(10)}
        github.oauth_codes[reply["code"]] = github.browser_user
    if "state" in query:
        reply["state"] = query["state"]
    joiner = "&" if "?" in query["redirect_uri"] else "?"
    return Answer("", 302, {"Location": query["redirect_uri"] + joiner + urlencode(reply)})


@routes.on("POST", "/login/oauth/access_token")
def exchange_code(request: Request) -> Answer:
    """GitHub answers 200 even to a bad code, and form-encodes unless asked for JSON."""
    github, given = request.github, request.query | request.body
    client = given.get("client_id"), given.get("client_secret")
    if client != (github.oauth_client_id, github.oauth_client_secret):
        reply = {"error": "incorrect_client_credentials"}
    elif login := github.oauth_codes.pop(given.get("code", ""), None):
        reply = {"access_token": github.user_token(login), "token_type": "bearer", "scope": ""}
    else:
        reply = {"error": "bad_verification_code"}
    return Answer(reply if "json" in request.headers.get("accept", "") else urlencode(reply))
