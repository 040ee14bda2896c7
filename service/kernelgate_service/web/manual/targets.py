"""From a repository and a ref, as typed, to the commit and its pipeline."""

import re
import secrets
from dataclasses import dataclass

from kernelgate_service.context import Service
from kernelgate_service.core.git.mirror import GitError, Pinned
from kernelgate_service.gate import branch_runs
from kernelgate_service.pipelines.errors import PipelineError, suggestion
from kernelgate_service.pipelines.inputs import refuse_unlisted
from kernelgate_service.pipelines.pipeline import Pipeline
from kernelgate_service.repositories import sources
from kernelgate_service.upstreams import commits
from kernelgate_service.upstreams.errors import Missing
from kernelgate_service.web.access.rights import Rights

_EARLIER_TIPS = 100


class InvalidSubmission(Exception):
    """No run was started, for the reason given."""

    status = 422


class Forbidden(InvalidSubmission):
    status = 403


@dataclass(frozen=True)
class Target:
    repository: str
    pinned: Pinned
    pipeline: Pipeline
    branch: str = ""
    tag: str | None = None


def find_target(
    service: Service, repository: str, ref: str, viewer: Rights, commit: str | None = None
) -> Target:
    """People with write access may start only code that a push would start too.

    `commit` is an earlier tip of the branch, to take in place of its present one.
    """
    listed = service.settings.repository(repository)
    if not (viewer.administrator or (listed and viewer.can_write(listed.name))):
        raise Forbidden("Only people with write access to the repository may start a run.")
    name, path = _identify(service, repository)
    try:
        sha, full = _fetch(service, name, path, ref)
        branch = full.removeprefix("refs/heads/") if full.startswith("refs/heads/") else ""
        tag = full.removeprefix("refs/tags/") if full.startswith("refs/tags/") else None
        if not (viewer.administrator or _is_gated(service, name, branch, tag)):
            raise Forbidden(
                f"{ref} is not among push_branches or push_tags, so only an administrator may "
                "run it."
            )
        if commit and commit != sha:
            line = ("rev-list", "--first-parent", f"--max-count={_EARLIER_TIPS}", sha, "--")
            if not branch or commit not in service.mirror(name).git(*line).split():
                raise InvalidSubmission(f"{commit[:7]} is no longer on {branch or ref}")
            sha = commit
        pipeline = sources.pipeline_at(service, name, sha)
        refuse_unlisted(pipeline.inputs, service.settings)
    except Missing:
        raise InvalidSubmission(
            f"cannot fetch {ref} from {name}: it has no such branch or tag"
        ) from None
    except GitError as error:  # Git's words may hold the clone URL.
        why = f": {error}" if viewer.administrator else ""
        raise InvalidSubmission(f"cannot fetch {ref} from {path or name}{why}") from None
    except PipelineError as error:
        raise InvalidSubmission(str(error)) from None
    return Target(name, service.mirror(name).pin(sha), pipeline, branch, tag)


def _is_gated(service: Service, name: str, branch: str, tag: str | None) -> bool:
    if tag:
        return branch_runs.runs_on_tag(service, name, tag)
    return bool(branch) and branch_runs.runs_on_push(service, name, branch)


def _identify(service: Service, wanted: str) -> tuple[str, str | None]:
    """The repository's name, and its path if it is not a configured one."""
    for listed in service.settings.repositories:
        if wanted.lower() == listed.name.lower() or wanted == listed.clone_url:
            return listed.name, None
    if wanted.startswith("/") and wanted.isprintable():
        folder = wanted.rstrip("/").rpartition("/")[2].removesuffix(".git")
        return "local/" + (re.sub(r"[^\w.-]", "-", folder) or "repository"), wanted
    names = [listed.name for listed in service.settings.repositories]
    hint = suggestion(wanted, names, "repositories") if names else "none is configured"
    raise InvalidSubmission(
        f"{wanted} is neither a configured repository nor a git checkout; {hint}"
    )


def _fetch(service: Service, name: str, path: str | None, ref: str) -> tuple[str, str]:
    """The commit, and the ref's full name where it is a configured repository's branch or tag."""
    other = ref.startswith("refs/") and not ref.startswith(("refs/heads/", "refs/tags/"))
    if not (path or other or commits.is_commit_id(ref)):
        ref = sources.default_branch(service, name) if ref == "HEAD" else ref
        return commits.fetch_ref(service, name, ref)
    mirror, landing = service.mirror(name), f"refs/submitted/{secrets.token_hex(8)}"
    if path:
        mirror.fetch(path, [f"{ref}:{landing}"])
    else:
        sources.fetch(service, name, [f"{ref}:{landing}"])
    sha = mirror.git("rev-parse", "--verify", f"{landing}^{{commit}}")
    mirror.git("update-ref", "-d", landing)
    plain_name = path and ref not in ("HEAD", sha) and not ref.startswith("refs/")
    return sha, f"refs/heads/{ref}" if plain_name else ref
