"""What a service says about everything that it holds."""

from contextlib import contextmanager
from unittest import mock

from fastapi.testclient import TestClient

from kernelgate_cli.embedded import whole_app

_LISTS = [
    "overview",
    "matrix",
    "flaky",
    "quarantines",
    "skips",
    "expectations",
    "fleet",
    "branches",
]


@contextmanager
def administrator_of(service, moment):
    """With the clock stopped, since many answers cover only the last days."""
    headers = {"Authorization": f"Bearer {service.admin_token}"}
    with (
        mock.patch("kernelgate_service.core.clock.now", return_value=moment),
        TestClient(whole_app(service), headers=headers) as client,
    ):
        yield client


def ask(client, address):
    answer = client.get(f"/api/v1/{address}").raise_for_status()
    return answer.json() if answer.headers["content-type"] == "application/json" else answer.text


def everything(client):
    """By address under `/api/v1`."""
    answers = {}

    def keep(address):
        return answers.setdefault(address, ask(client, address))

    for address in _LISTS:
        keep(address)
    for listed in keep("runs")["items"] + keep("runs?event=control")["items"]:
        keep(f"runs/{listed['id']}/tests")
        keep(f"runs/{listed['id']}/failures")
        for job in keep(f"runs/{listed['id']}")["jobs"]:
            keep(f"jobs/{job['id']}")
            for attempt in job["attempts"]:
                keep(f"attempts/{attempt['id']}/log")
                for file in keep(f"attempts/{attempt['id']}/artifacts")["items"]:
                    if file["kind"] == "artifact" and not file["link"]:
                        keep(f"attempts/{attempt['id']}/artifacts/{file['path']}")
    return answers
