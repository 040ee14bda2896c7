"""The parts of GitHub's JSON that kernelgate reads. All but the essentials may be missing."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, model_validator

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Time = Annotated[datetime, AfterValidator(lambda t: t if t.tzinfo else t.replace(tzinfo=UTC))]

MOVING_ACTIONS = ("opened", "reopened", "synchronize")  # Of a pull request's head.


class _Part(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_is_missing(cls, data: object) -> object:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class User(_Part):
    login: str = ""
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class Label(_Part):
    name: str


class Head(_Part):
    sha: Sha
    ref: str = ""


class Base(_Part):
    ref: str = ""


class Pull(_Part):
    number: Id | None = None
    head: Head
    base: Base = Base()
    user: User = User()
    state: str | None = None
    title: str | None = None
    body: str = ""
    draft: bool | None = None
    labels: list[Label] | None = None
    merged: bool = False
    merged_at: Time | None = None
    merge_commit_sha: str | None = None
    created_at: Time | None = None
    updated_at: Time | None = None


class Review(_Part):
    id: Id = 0
    user: User = User()
    state: str = ""
    commit_id: str = ""


class Comment(_Part):
    id: Id = 0
    user: User = User()
    body: str = ""
    created_at: Time | None = None
    updated_at: Time | None = None


class Issue(_Part):
    number: Id


class RepositoryFacts(_Part):
    full_name: str = ""
    private: bool = False
    default_branch: str | None = None


class Installation(_Part):
    id: Id | None = None


class Envelope(_Part):
    action: str = ""
    repository: RepositoryFacts = RepositoryFacts()
    sender: User = User()
    installation: Installation = Installation()


class PullEvent(Envelope):
    number: Id | None = None
    pull_request: Pull
    label: Label | None = None
    review: Review | None = None


class Reconciled(PullEvent):
    """Not GitHub's: a pull request with its reviews and recent comments, as the API gave them."""

    reviews: list[Review] = Field(default=[])
    comments: list[Comment] = Field(default=[])


class Resync(Envelope):
    """Not GitHub's: a pull request whose run could not be brought up to date."""

    number: Id
    fetch: bool = False
    actor: str = ""
    base: str | None = None  # The branch that was fetched with its head.
    tip: str | None = None  # That branch's commit, once the head has been merged into it.


class CommentEvent(Envelope):
    issue: Issue
    comment: Comment


class PushEvent(Envelope):
    ref: str
    after: Sha
    deleted: bool = False


class MergeGroup(_Part):
    head_sha: Sha
    head_ref: str
    base_sha: Sha
    base_ref: str


class MergeGroupEvent(Envelope):
    merge_group: MergeGroup


class CheckFacts(_Part):
    head_sha: Sha
    name: str | None = None


class CheckEvent(Envelope):
    check_run: CheckFacts | None = None
    check_suite: CheckFacts | None = None
