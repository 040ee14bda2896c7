"""What must be true once the dust has settled. Each check yields a line for every violation."""

from collections import Counter
from collections.abc import Iterator

from benchmarks.gate.fault_run.faults import Faults
from benchmarks.gate.fault_run.fleet import Fleet
from benchmarks.gate.fault_run.workload import LOG_LINES, TESTS, Workload
from kernelgate_service.core.storage import blobs

# The database itself notes every ending, so that one which was later overwritten still shows.
# A baseline run's job that reuses an earlier build has ended when it is stored.
WITNESS = """
CREATE TABLE endings (what text, id bigint);
CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO endings VALUES (TG_TABLE_NAME, NEW.id); RETURN NULL; END $$;
""" + "".join(
    f"""
    CREATE TRIGGER ending AFTER UPDATE ON {table} FOR EACH ROW
    WHEN (NEW.state <> OLD.state AND NEW.state NOT IN ('waiting', 'queued', 'running'))
    EXECUTE FUNCTION note_ending();
    CREATE TRIGGER born_ended AFTER INSERT ON {table} FOR EACH ROW
    WHEN (NEW.state NOT IN ('waiting', 'queued', 'running')) EXECUTE FUNCTION note_ending();
    """
    for table in ("jobs", "attempts")
)

_JUDGED = "outcome IN ('passed', 'failed')"
_MUST_BE_EMPTY = {
    "did not end exactly once": """
        SELECT what, id FROM (SELECT 'jobs' what, id FROM jobs UNION SELECT 'attempts', id
        FROM attempts) every LEFT JOIN (SELECT what, id, count(*) FROM endings GROUP BY 1, 2) noted
        USING (what, id) WHERE count IS DISTINCT FROM 1
    """,
    "job without exactly one counted attempt": f"""
        SELECT jobs.id FROM jobs JOIN runs ON runs.id = run_id WHERE event = 'pull_request' AND
        1 <> (SELECT count(*) FROM attempts WHERE job_id = jobs.id AND round = 0 AND {_JUDGED}
        AND only_tests IS NULL)
    """,
    "attempt whose results are missing, or were kept though it was lost": f"""
        SELECT id FROM attempts LEFT JOIN result_sets ON attempt_id = id
        WHERE ({_JUDGED}) <> (attempt_id IS NOT NULL)
    """,
}


def is_settled(fleet: Fleet, workload: Workload) -> bool:
    [(runs, unfinished, unsent)] = fleet.query("""
        SELECT count(*) FILTER (WHERE event = 'pull_request'),
               count(*) FILTER (WHERE finished_at IS NULL OR unreported),
               (SELECT count(*) FROM github_outbox WHERE due_at IS NOT NULL)
        FROM runs
    """)
    return bool(runs >= len(workload.pulls) and not unfinished and not unsent)


def violations(fleet: Fleet, workload: Workload, faults: Faults) -> Iterator[str]:
    for complaint, query in _MUST_BE_EMPTY.items():
        yield from (f"{complaint}: {row}" for row in fleet.query(query))
    yield from _pull_requests(fleet, workload)
    yield from _logs_and_artifacts(fleet)
    outcomes = dict(fleet.query("SELECT id, outcome FROM attempts"))
    for attempt in faults.finished_in_outage:
        if outcomes[attempt] not in ("passed", "failed"):
            yield f"attempt {attempt} finished with the service down, and its result was lost"
    for attempt in faults.fenced:
        if outcomes[attempt] != "infrastructure":
            yield f"attempt {attempt} was accepted after its lease had expired"
    for process in (*fleet.servers, *fleet.schedulers, *fleet.task_workers, *fleet.workers):
        if process.popen.poll() is not None:
            yield f"{process.name} exited by itself"


def notices_a_lost_result(fleet: Fleet, workload: Workload, faults: Faults) -> bool:
    """Plants one, so call it last."""
    newest = "(SELECT max(attempt_id) FROM result_sets)"
    [(lost,)] = fleet.query(
        f"DELETE FROM result_sets WHERE attempt_id = {newest} RETURNING attempt_id"
    )
    return any(f"({lost},)" in line for line in violations(fleet, workload, faults))


def _pull_requests(fleet: Fleet, workload: Workload) -> Iterator[str]:
    created = Counter((check.sha, check.name) for check in fleet.repository.check_history)
    yield from (
        f"check created {count} times: {key}" for key, count in created.items() if count > 1
    )
    for pull, broken in workload.pulls:
        runs = fleet.query(
            "SELECT id FROM runs WHERE event = 'pull_request' AND pr_number = %s", pull.number
        )
        if len(runs) != 1:
            yield f"pull request {pull.number} has {len(runs)} runs"
            continue
        jobs = "SELECT name, state, counts FROM jobs LEFT JOIN job_results ON job_id = id"
        rows = fleet.query(f"{jobs} WHERE run_id = %s", *runs[0])
        stored = {name: (state, counts) for name, state, counts in rows}
        shown = {name: check.state for name, check in pull.checks().items()}
        if shown.get("kernelgate") != ("failure" if broken else "success"):
            yield f"pull request {pull.number}: the summary check is {shown.get('kernelgate')}"
        for name in workload.names:
            right = (("passed", {"passed": TESTS}), "success")
            if name in broken:
                right = (("failed", {"passed": TESTS - 1, "failed": 1}), "failure")
            found = (stored.get(name), shown.get(f"kernelgate / {name}"))
            if found != right:
                yield f"pull request {pull.number}, {name}: {found}, and not {right}"


def _logs_and_artifacts(fleet: Fleet) -> Iterator[str]:
    numbers = [str(number) for number in range(1, LOG_LINES + 1)]
    for attempt, stamp, sha256 in fleet.query(f"""
        SELECT attempts.id, concat_ws(' ', attempts.run_id, name, number, round), sha256
        FROM attempts JOIN jobs ON jobs.id = job_id
        LEFT JOIN files ON attempt_id = attempts.id AND kind = 'artifact' WHERE {_JUDGED}
    """):
        lines = fleet.service.logs.read(attempt, 0, 2**20).decode().splitlines()
        if [line for line in lines if not line.startswith("kernelgate:")] != [*numbers, stamp]:
            yield f"attempt {attempt}: its log is not whole"
        stored = b"".join(blobs.chunks(fleet.service.blobs, sha256)) if sha256 else b""
        if stored.decode().strip() != stamp:
            yield f"attempt {attempt}: its artifact is {stored!r}"
