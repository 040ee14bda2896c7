"""Moving a pull request's run toward what its row says it should be. Safe to repeat."""

from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.git.mirror import Pinned
from kernelgate_service.core.settings import RepositorySettings
from kernelgate_service.gate import conventions, dependencies, skips
from kernelgate_service.gate.change import Change, examine
from kernelgate_service.gate.errors import HeadNotFetched, NeedsFetch, NeedsMerge
from kernelgate_service.gate.permissions import WRITE, Permissions
from kernelgate_service.gate.pull_facts import note_head
from kernelgate_service.github import inbox, markup, outbox
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import Unavailable
from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.pipelines.inputs import refuse_unlisted
from kernelgate_service.pipelines.planning import Trigger, markers_in, plan
from kernelgate_service.repositories import sources
from kernelgate_service.repositories.tables import PullRequest, RunInputs
from kernelgate_service.results.selection.jobs import select_tests
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.states import UNFINISHED, Event
from kernelgate_service.runs.tables import Run


@dataclass(frozen=True)
class _Wanted:
    inputs: RunInputs
    change: Change
    jobs: list[PlannedJob]
    problem: str | None
    hold: str | None
    trusted: bool  # Its author is.
    pinned: Pinned | None
    depends_on: dependencies.Dependencies | None = None

    @property
    def gets_secrets(self) -> bool:
        return self.trusted and (self.depends_on is None or self.depends_on.trusted)


def sync(
    service: Service,
    repository: RepositorySettings,
    number: int,
    *,
    actor: str = "",
    fetch: bool = False,
    fetched_base: str | None = None,
    tip: str | None = None,
) -> None:
    """It never asks the git host, and never merges.

    `fetched_base` was fetched just now, along with the head. If it has moved on from `tip` during
    a merge, the run keeps to `tip`, or a busy branch would be merged into for ever.

    Raises GitError; or, after doing what can be done, NeedsFetch, NeedsMerge, Unavailable or
    HeadNotFetched.
    """
    with service.database.read() as session:
        pull = session.get_one(PullRequest, (repository.name, number))
        run = session.get(Run, pull.run_id) if pull.run_id else None
    if pull.state == "open":
        _Sync(service, repository, pull, run, actor).carry_out(fetch, fetched_base, tip)
        return
    with service.database.write() as session:
        session.add(pull)
        pull.want_rerun()  # For when it is reopened.
        if run:
            run = lifecycle.lock_run(session, run.id)
            lifecycle.cancel(session, run, f"The pull request was {pull.state}.")
            # Another pull request may have the same head.
            run.unreported, run.updated_at = True, clock.now()
        owed = pull.state == "merged" and skips.active_records(session, pull)
    if owed:
        inbox.add(service.database, inbox.MERGED, repository.name, number=number)


class _Sync:
    def __init__(
        self,
        service: Service,
        repository: RepositorySettings,
        pull: PullRequest,
        run: Run | None,
        actor: str,
    ) -> None:
        self._service, self._repository, self._pull, self._run = service, repository, pull, run
        self._permissions = Permissions(
            Client(service.github, repository.name), pull.author, pull.permissions
        )
        self._permissions.ask_again_about(actor)

    def carry_out(self, fetch: bool, fetched_base: str | None, tip: str | None) -> None:
        pull, permissions = self._pull, self._permissions
        pull.base = pull.base or fetched_base or ""
        fetch = fetch or self._is_idle or not pull.inputs.are_for(pull.claimed_head, pull.base)
        if fetch and fetched_base != pull.base:
            self._follow_skips()
            raise NeedsFetch
        tip = self._take_fetched(tip) if fetch else None
        try:
            wanted = self._with_dependencies(self._wanted(tip))
        except NeedsMerge as needed:
            needed.tip = tip
            self._follow_skips()
            raise
        if any(request["by"] is None for request in pull.skip_requests.values()):
            try:
                pull.skip_requests = skips.attributed(
                    Client(self._service.github, pull.repository), pull
                )
            except Unavailable as error:
                permissions.unanswered = error
        aliases = wanted.change.conventions.aliases
        resolved = skips.resolve(pull, wanted.jobs, aliases, self._repository, permissions)
        conditions = conventions.conditions(pull, wanted.change, permissions)
        approver = conventions.approver(pull, [WRITE], permissions)
        if wanted.depends_on:
            taken = {each.origin.lower() for job in wanted.jobs for each in job.inputs}
            conditions += wanted.depends_on.condition({pull.repository.lower(), *taken})
        with self._service.database.write() as session:
            session.add(pull)
            run = self._current_run(session, wanted, resolved)
            lifecycle.set_conditions(session, run, conditions, approver)
            refused = lifecycle.set_skips(session, run, resolved.skips)
            if run.hold != wanted.hold and run.hold:
                run.hold, run.trusted = wanted.hold, wanted.gets_secrets
                lifecycle.advance(session, run)
            skips.record(session, pull, run, resolved.skips)
            resolved.notes += [
                f"{markup.code(job)} runs in spite of {markup.code(resolved.skips[job].label)}: "
                f"{markup.plain(why)}."
                for job, why in refused.items()
            ]
            self._speak(session, wanted, resolved)
            pull.run_id, pull.inputs, pull.permissions = run.id, wanted.inputs, permissions.known
        if permissions.unanswered:
            raise permissions.unanswered
        mirror = self._service.mirror(pull.repository)
        if pull.claimed_head != pull.head and not mirror.resolve(pull.claimed_head):
            raise HeadNotFetched(f"refs/pull/{pull.number}/head is not yet {pull.claimed_head}")

    @property
    def _is_idle(self) -> bool:
        return self._run is None or bool(self._run.hold)

    def _follow_skips(self) -> None:
        """On the run that there is, since a label must not wait for git."""
        pull, permissions = self._pull, self._permissions
        if self._run is None or any(each["by"] is None for each in pull.skip_requests.values()):
            return
        with self._service.database.read() as session:
            jobs = [job.plan for job in session.get_one(Run, self._run.id).jobs]
            before = {each.job for each in skips.active_records(session, pull)}
        wanted = skips.resolve(pull, jobs, pull.inputs.aliases, self._repository, permissions).skips
        if wanted.keys() != before and not permissions.unanswered:
            with self._service.database.write() as session:
                run = lifecycle.lock_run(session, self._run.id)
                lifecycle.set_skips(session, run, wanted)
                skips.record(session, pull, run, wanted)

    def _wanted(self, tip: str | None) -> _Wanted:
        pull, before, idle = self._pull, self._pull.inputs, self._is_idle
        base_sha = tip or before.base_sha
        assert pull.head
        trusted = self._permissions.allows([*self._repository.trusted, WRITE], pull.author)
        hold = self._hold(trusted)
        # A run keeps its base. One that has been waiting starts from the base as it is by then.
        if before.are_for(pull.head, pull.base) and (hold or not idle):
            base_sha = before.base_sha
        change = examine(self._service, pull.repository, base_sha, pull.head)
        approved = bool(
            change.gating_files and conventions.approver(pull, [WRITE], self._permissions)
        )
        texts = (pull.title, change.message) if change.conventions.markers else ()
        markers = markers_in(change.conventions, texts, change.files)
        inputs = RunInputs(
            head=pull.head,
            base=pull.base,
            base_sha=base_sha,
            approved=approved,
            markers=markers,
            held=bool(hold),
            aliases=change.conventions.aliases,
        )
        pipeline = change.pipeline(approved=approved)
        if not isinstance(pipeline, str) and (unlisted := self._unlisted(change)):
            pipeline = unlisted
        if isinstance(pipeline, str):
            return _Wanted(inputs, change, [], pipeline, None, trusted, change.pinned)
        jobs = plan(pipeline, Trigger(Event.PULL_REQUEST, pull.base, change.files, markers))
        selecting = [] if change.gating_files else change.files  # No files: every op.
        jobs = select_tests(self._service.database, pull.repository, pull.base, jobs, selecting)
        return _Wanted(inputs, change, jobs, None, hold, trusted, change.pinned)

    def _unlisted(self, change: Change) -> str | None:
        """The head's pipeline is always linted, and may be the repair of the base's."""
        head = change.pipeline(approved=True)
        try:
            refuse_unlisted(() if isinstance(head, str) else head.inputs, self._service.settings)
        except PipelineError as error:
            return str(error)
        return None

    def _with_dependencies(self, wanted: _Wanted) -> _Wanted:
        found = None if wanted.problem else dependencies.examine(self._service, self._pull)
        if found is None or wanted.pinned is None:
            return wanted
        pins = {"depends_on": found.pinned, "dependencies": found.fingerprint}
        dependencies.ask_about_unknown(self._service, found)
        pinned = dependencies.merged_with_siblings(self._service, found, self._pull, wanted.pinned)
        hold = None if found.problem else wanted.hold or found.hold
        return replace(
            wanted,
            inputs=wanted.inputs.model_copy(update={**pins, "held": bool(hold)}),
            jobs=[] if found.problem else wanted.jobs,
            problem=found.problem,
            hold=hold,
            pinned=pinned,
            depends_on=found,
        )

    def _take_fetched(self, tip: str | None) -> str:
        """Learns the head from git, which no late delivery can set back. Returns the base's tip."""
        service, pull = self._service, self._pull
        ref = f"refs/pull/{pull.number}/head"
        head = sources.fetched(service, pull.repository, ref)
        if head != pull.head:
            if head != pull.claimed_head:
                note_head(pull, head, clock.now().timestamp())
            pull.head = head
            self._permissions.ask_again_about(pull.author)
        return tip or sources.fetched(service, pull.repository, f"refs/heads/{pull.base}")

    def _hold(self, trusted: bool) -> str | None:
        pull = self._pull
        if pull.draft and not self._repository.run_drafts:
            return "This is a draft. Jobs start when it is ready for review."
        if trusted or pull.ok_to_test == pull.head:
            return None
        if self._permissions.unanswered:
            return "Waiting for GitHub to say whether the author has write access."
        return f"Waiting for a maintainer to comment /ok-to-test on {str(pull.head)[:7]}."

    def _current_run(self, session: Session, wanted: _Wanted, resolved: skips.Resolved) -> Run:
        pull, change = self._pull, wanted.change
        before = pull.inputs
        if self._run:
            old = lifecycle.lock_run(session, self._run.id)
            same = before.serve(wanted.inputs)
            stopped = wanted.hold and not before.held and old.state in UNFINISHED
            if same and not stopped and old.problem == wanted.problem:
                return old
            why = wanted.hold if same and wanted.hold else "A newer run took its place."
            lifecycle.cancel(session, old, why)
        commit = change.pinned and change.pinned.commit
        run = Run(
            repository=pull.repository,
            event=Event.PULL_REQUEST,
            pr_number=pull.number,
            branch=pull.base,
            head_branch=pull.head_branch,
            title=pull.title,
            author=pull.author,
            sha=change.head,
            base_sha=change.base,
            commit=wanted.pinned and wanted.pinned.commit,
            tree=wanted.pinned and wanted.pinned.tree,
            depends_on=wanted.inputs.depends_on,
            config_sha=commit if wanted.inputs.approved else change.base,
            trusted=wanted.gets_secrets,
            hold=wanted.hold,
            problem=wanted.problem,
        )
        return lifecycle.start_run(session, run, wanted.jobs, skips=resolved.skips)

    def _speak(self, session: Session, wanted: _Wanted, resolved: skips.Resolved) -> None:
        pull, change = self._pull, wanted.change
        here = session, pull.repository, pull.number
        welcome = change.conventions.welcome
        if welcome and welcome.enabled and not wanted.trusted and not self._permissions.unanswered:
            outbox.comment(*here, "welcome", welcome.text, once=True)
        for name in conventions.labels(change.conventions, pull.title, change.files):
            outbox.add_label(*here, name)
        for name in resolved.lapsed_labels:
            outbox.remove_label(*here, name, pull.skip_requests[name]["head"])
        # The summary is edited in place, which notifies nobody; so a surprise gets its own comment.
        if news := [note for note in resolved.notes if note not in pull.notes]:
            outbox.comment(*here, f"notes:{markup.digest(*news)}", "\n\n".join(news), once=True)
        notes = list(resolved.notes)
        if change.gating_files and not wanted.inputs.approved and not wanted.problem:
            files = ", ".join(markup.code(path) for path in change.gating_files[:5])
            notes.append(
                f"The base branch's {files} judged this run. The changes to them apply once a "
                "maintainer other than the author approves this commit; tightening applies at once."
            )
        pull.notes = notes
