"""Secrets by event and branch, and publishing to a real S3 server."""

import pytest

from kernelgate_service.runs import lifecycle
from kernelgate_workers.config import Limited
from kernelgate_workers.protocol.messages import Occasion

RELEASES = {"branches": ["main", "release/*"], "tags": ["v*"]}


@pytest.mark.parametrize(
    ("limits", "occasion", "allowed"),
    [
        ({}, ("pull_request", "main", ""), True),
        (RELEASES, ("push", "release/3.2", ""), True),
        (RELEASES, ("tag", "", "v1"), True),
        (RELEASES, ("push", "feature", ""), False),
        (RELEASES, ("pull_request", "main", ""), False),
        (RELEASES, ("merge_group", "main", ""), False),
        (RELEASES, ("manual", "", "main"), False),
        ({"branches": ["*"]}, ("manual", "", ""), False),
        ({"tags": ["v*"]}, ("push", "v1", ""), False),
        ({"events": ["schedule"]}, ("push", "main", ""), False),
        ({"events": ["pull_request"], "branches": ["main"]}, ("pull_request", "main", ""), True),
    ],
)
def test_which_runs_a_limit_lets_through(limits, occasion, allowed):
    named = dict(zip(("event", "branch", "tag"), occasion, strict=True))
    assert Limited(**limits).allows(Occasion(**named)) == allowed


@pytest.fixture(scope="module")
def s3(s3_server):
    s3_server.client.create_bucket(Bucket="first")
    versioned = {"Status": "Enabled"}
    s3_server.client.put_bucket_versioning(Bucket="first", VersioningConfiguration=versioned)
    return s3_server


@pytest.fixture(scope="module")
def publisher(bench, s3):
    (bench.folder / "second.key").write_text("wrong")
    store = f'bucket = "first", endpoint_url = "{s3.url}", access_key.env = "ACCESS"'
    store += ', branches = ["main"]'
    config = f"""
        secrets.UPLOAD = {{env = "SECRET", branches = ["main"]}}
        stores.first = {{secret_key.env = "SECRET", {store}}}
        stores.second = {{prefix = "2/", secret_key.file = "../second.key", {store}}}
    """
    with bench.worker(config, env={"ACCESS": s3.access_key, "SECRET": s3.secret_key}) as worker:
        yield worker


def uploads(s3, prefix):
    """The contents of every version that was ever stored, by key."""
    listed = s3.client.list_object_versions(Bucket="first", Prefix=prefix).get("Versions", [])
    found = {}
    for each in listed:
        stored = s3.client.get_object(Bucket="first", Key=each["Key"], VersionId=each["VersionId"])
        found.setdefault(each["Key"], []).append(stored["Body"].read())
    return found


def test_a_pull_request_holds_no_publishing_key_nor_a_cache_made_with_one(publisher):
    job = {"secrets": ["UPLOAD"], "caches": [{"key": "k", "paths": ["~/kept"]}]}
    script = 'test -e ~/kept && echo cached; touch ~/kept; echo "key=${UPLOAD:-none}"'
    assert "key=***" in publisher.run(script, **job).log
    log = publisher.run(script, {"event": "pull_request", "pr_number": 1}, **job).log
    assert ("key=none" in log, "cached" in log, "UPLOAD is not for" in log) == (True, False, True)


def test_each_store_gets_each_file_once_however_often_it_is_retried(bench, publisher, s3):
    wanted = {"files": ["dist/*.whl"], "to": ["second", "first"], "prefix": "$KERNELGATE_BRANCH"}
    script = "env; mkdir dist; echo a > dist/a.whl; echo $KERNELGATE_ATTEMPT > dist/b.whl"
    run = publisher.start_job(script, publish=wanted)
    last = bench.ended(run, number=4)
    assert (last.outcome, "The store second failed" in last.message) == ("infrastructure", True)
    assert "SECRET=" not in bench.log(last)

    (bench.folder / "second.key").write_text(s3.secret_key)
    with bench.service.database.write() as session:
        locked = lifecycle.lock_run(session, run)
        lifecycle.rerun(session, locked, locked.jobs, "ana")
    done = bench.ended(run, number=5)
    assert done.message == "Published to second, first: 2 uploaded, 2 already there."
    assert uploads(s3, "main/") == {"main/a.whl": [b"a\n"], "main/b.whl": [b"1\n"]}
    assert uploads(s3, "2/") == {"2/main/a.whl": [b"a\n"], "2/main/b.whl": [b"5\n"]}


def test_two_jobs_of_a_run_cannot_share_a_name(bench, publisher):
    wanted = {
        "publish": {"files": ["x.whl"], "to": ["first"], "prefix": "twins", "overwrite": True}
    }
    one = publisher.job("echo 1 > x.whl", "one", **wanted)
    run = bench.start(one, publisher.job("echo 2 > x.whl", "two", needs=["one"], **wanted))
    assert bench.ended(run).message.startswith("The store first has another twins/x.whl.")


def test_a_published_name_is_replaced_only_on_request(publisher, s3):
    def publish(text, **more):
        wanted = {"files": ["x.whl"], "to": ["first"], "prefix": "latest", **more}
        return publisher.run(f"echo {text} > x.whl", publish=wanted)

    assert publish("one").outcome == publish("one").outcome == "passed"
    assert publish("two").message.startswith("The store first has another latest/x.whl.")
    assert publish("three", overwrite=True).outcome == "passed"
    assert sorted(uploads(s3, "latest/")["latest/x.whl"]) == [b"one\n", b"three\n"]


@pytest.mark.parametrize(
    ("changes", "context", "message"),
    [
        ({}, {"branch": "mine"}, "does not take files from a push run of acme/chip on mine"),
        ({"files": ["*.so"]}, {}, "There is nothing to publish at *.so."),
        ({"prefix": "$KERNELGATE_TITLE"}, {"title": "../up"}, "must stay inside the store's"),
    ],
)
def test_what_is_not_published(publisher, s3, changes, context, message):
    wanted = {"files": ["README"], "to": ["first"], "prefix": "refused", **changes}
    attempt = publisher.run("true", context, publish=wanted)
    assert (attempt.outcome, message in attempt.message) == ("failed", True)
    assert uploads(s3, "refused") == {}
