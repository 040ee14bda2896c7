"""The `conventions` block: what a project asks of a pull request beside passing jobs."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from kernelgate_service.pipelines.values import (
    Block,
    BranchPattern,
    Filter,
    Many,
    PathPattern,
    Words,
)

_WELCOME = """\
感谢你的贡献！CI 的结果会显示在本页的检查项中，评论 `/help` 可以查看可用的命令。

Thank you for contributing! CI results appear in this page's checks. Comment `/help` to see the \
commands that you can use."""


class LabelRule(Block):
    title: Many[Words] = Field(default=[])
    """Text in the title, in any case."""
    paths: Many[PathPattern] = Field(default=[])


class Welcome(Block):
    enabled: bool = True
    text: Words = _WELCOME
    """Markdown. The default is in Chinese and English."""


class Marker(Block):
    add: Many[str] = Field(default=[])
    """Jobs that run whatever files changed."""
    only: Many[str] | None = None
    """The jobs that run in place of the usual ones. Unskippable jobs run too."""
    paths: Many[PathPattern] | None = None
    """The marker counts only if nothing else changed."""


class TemplateSection(Block):
    also: Many[Words] = Field(default=[])
    """Other headings that count as this one."""
    values: Many[Words] | None = None
    """The allowed answers."""
    multiple: bool = False
    """Several answers may be given, separated by commas."""
    contains: Words | None = None
    approvers: dict[Words, Many[Words]] = Field(default={})
    """By answer: one of these people or @org/teams must then approve."""

    @model_validator(mode="after")
    def _approvers_of_real_answers(self) -> Self:
        for answer in self.approvers.keys() - set(self.values or ()):
            raise ValueError(f"'{answer}' has approvers but is not one of 'values'")
        return self


class Template(Block):
    branches: Filter[BranchPattern] | None = None
    sections: dict[Words, TemplateSection] = Field(default={})
    """By heading. Each must be present and filled in."""
    contains: Many[Words] = Field(default=[])
    """Text that the description must hold somewhere."""


class ApprovalRule(Block):
    paths: Filter[PathPattern] | None = None
    adds: Many[Words] | None = None
    """Text in a line that the change adds."""
    files: int | None = Field(default=None, ge=0)
    """More changed files than this."""
    lines: int | None = Field(default=None, ge=0)
    """More added lines than this."""
    branches: Filter[BranchPattern] | None = None
    approvers: Many[Words] = Field(default=["write"], min_length=1)
    """Logins, @org/teams, or `write` for anyone with write access."""

    @model_validator(mode="after")
    def _guards_something(self) -> Self:
        if (self.paths, self.adds, self.files, self.lines) == (None,) * 4:
            raise ValueError("give it 'paths', 'adds', 'files' or 'lines'")
        return self


class Conventions(Block):
    labels: dict[Annotated[Words, Field(max_length=50)], LabelRule] = Field(default={})
    welcome: Welcome | None = None
    """A comment for authors without write access."""
    markers: dict[Words, Marker] = Field(default={})
    """By text in the title or the last commit's message."""
    templates: Many[Template] = Field(default=[])
    """Every one whose branches match applies."""
    approvals: dict[Words, ApprovalRule] = Field(default={})
    aliases: dict[Words, Many[str]] = Field(default={})
    """Further names for sets of jobs, for commands and skip labels."""
