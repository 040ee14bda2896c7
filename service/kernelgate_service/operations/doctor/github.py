"""Whether GitHub takes the credential, and lets it do what the gate needs."""

from collections.abc import Iterator

from sqlalchemy import func, select

from kernelgate_service.context import Service
from kernelgate_service.gate.events import EVENTS
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import GitHubRejected, Unavailable
from kernelgate_service.github.tables import Delivery, OutboxEntry
from kernelgate_service.operations.doctor.finding import Finding

# With what is lost without it, where the gate can do without.
_APP_PERMISSIONS = {
    "checks": ("write", None),
    "contents": ("read", None),
    "pull_requests": ("write", None),
    "issues": ("write", "tracking issues and comment commands"),
    "merge_queues": ("read", "the merge queue"),
    "members": ("read", "teams in access lists"),
}
_SENT_UNASKED = ("check_run", "check_suite")  # To any App that may write checks.


def examine(service: Service) -> Iterator[Finding]:
    settings = service.settings
    if settings.github is None:
        yield Finding("ok", "GitHub", "not configured, so runs come only from `kernelgate submit`")
        return
    if not settings.repositories:
        yield Finding("warning", "GitHub", "no [[repositories]], so every delivery is ignored")
    if not settings.server.public_url:
        yield Finding(
            "warning", "GitHub", "set server.public_url, or checks link to a local address"
        )
    for repository in settings.repositories:
        client = Client(service.github, repository.name)
        try:
            yield from _as_app(client) if client.is_app else _with_token(client)
        except Unavailable as error:
            yield Finding("problem", repository.name, str(error))
        except GitHubRejected as error:
            remedy = "install the App there" if client.is_app else "give the token access to it"
            yield Finding("problem", repository.name, f"{error}; check the name, and {remedy}")
    yield from _traffic(service)


def _as_app(client: Client) -> Iterator[Finding]:
    installation, name = client.installation(), client.repository
    client.get()
    yield Finding("ok", name, f"the App is installed, as installation {installation.get('id')}")
    granted = installation.get("permissions") or {}
    for permission, (level, feature) in _APP_PERMISSIONS.items():
        if granted.get(permission) not in (level, "write", "admin"):
            text = f"grant the App {permission}: {level}"
            if feature:
                yield Finding("warning", name, f"{text}, for {feature}")
            else:
                yield Finding("problem", name, text)
    heard = [*(installation.get("events") or ()), *_SENT_UNASKED]
    if unheard := [event for event in EVENTS if event not in heard]:
        essential = "pull_request" in unheard or "issue_comment" in unheard
        text = f"subscribe the App to: {', '.join(unheard)}"
        yield Finding("problem" if essential else "warning", name, text)


def _with_token(client: Client) -> Iterator[Finding]:
    login, name = client.get("/user").get("login"), client.repository
    if (client.get().get("permissions") or {}).get("push"):
        client.get(f"collaborators/{login}/permission")
        yield Finding("ok", name, f"the token is {login}'s, who has write access")
    else:
        yield Finding("problem", name, f"{login} needs write access to set commit statuses")


def _traffic(service: Service) -> Iterator[Finding]:
    from_github = select(func.max(Delivery.received_at)).where(Delivery.event.in_(EVENTS))
    failed = select(Delivery.outcome).where(Delivery.outcome.startswith("failed"))
    unsent = select(OutboxEntry.error).where(OutboxEntry.error.is_not(None))
    with service.database.read() as session:
        latest = session.scalar(from_github)
        troubles = {
            "deliveries not handled": session.scalars(failed.order_by(Delivery.id)).all(),
            "writes not accepted": session.scalars(unsent.order_by(OutboxEntry.changed_at)).all(),
        }
    if latest:
        yield Finding("ok", "webhook", f"the last delivery came at {latest:%F %T} UTC")
    else:
        text = "no delivery this week; check the webhook's address (/webhooks/github) and secret"
        yield Finding("warning", "webhook", text)
    for what, errors in troubles.items():
        if errors:
            yield Finding("warning", "GitHub", f"{what}: {len(errors)}; the latest: {errors[-1]}")
