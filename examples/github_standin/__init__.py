"""A local stand-in for GitHub: real git repositories, the REST routes kernelgate uses, webhooks.

with GitHub(folder) as github:
    github.webhooks.send_to("http://127.0.0.1:8000/webhooks/github")
    repository = github.create_repository("acme/plugin", {"a.c": "..."}, writers=["maria"])
    pull = repository.open_pull_request("maria", "Fix remainder", {"a.c": "..."})
    pull.comment("maria", "/re-run all-failed")
    print(pull.checks()["kernelgate"].state)
"""

from github_standin.hub import GitHub
from github_standin.pull_request import PullRequest
from github_standin.records import Check, Comment, Issue
from github_standin.repository import Repository

__all__ = ["Check", "Comment", "GitHub", "Issue", "PullRequest", "Repository"]
