"""A service that gates one repository on the stand-in. Override `files` or `configured`."""

import pytest

from github_standin import GitHub
from service.tests.gate.scenario import NAME, PIPELINE, Gate


@pytest.fixture
def github(tmp_path, request):
    """With a plain token. Parametrise it indirectly with "app" for an App."""
    with GitHub(tmp_path / "github") as github:
        github.faults.creation_limits = {60: 10**6, 3600: 10**6}  # A scenario takes no time.
        if getattr(request, "param", "token") == "app":
            github.install_app()
        yield github


@pytest.fixture
def files():
    return {".kernelgate.yml": PIPELINE}


@pytest.fixture
def configured():
    """Further keys of the repository's entry in kernelgate.toml."""
    return {}


@pytest.fixture
def repository(github, files):
    """Maria and Wei have write access, Tom may triage, and Olga is an outsider."""
    repository = github.create_repository(
        NAME, {"kernel.c": "one\n", **files}, writers=["maria", "wei"], default_branch="develop"
    )
    repository.roles["tom"] = "triage"
    return repository


@pytest.fixture
def settings(github, repository, configured):
    return {
        "github": github.credentials(),
        "local": {"pools": ["cpu", "xpu"]},
        "repositories": [{"name": NAME, "clone_url": repository.clone_url, **configured}],
    }


@pytest.fixture
def gate(service, client, github, repository, clock):
    return Gate(service, client, github, repository, clock)
