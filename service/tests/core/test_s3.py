import os

import pytest

from kernelgate_service.operations.pruning import prune
from service.tests.support import job, start


@pytest.fixture(scope="module")
def store(s3_server):
    s3_server.client.create_bucket(Bucket="builds")
    return s3_server


@pytest.fixture
def settings(store):
    storage = {
        "s3_bucket": "builds",
        "s3_prefix": "ci/",
        "s3_endpoint_url": store.url,
        "s3_region": "us-east-1",
        "s3_access_key": store.access_key,
        "s3_secret_key": store.secret_key,
    }
    return {"storage": storage}


def test_a_multipart_artifact_goes_through_the_store_and_is_pruned(service, worker, clock):
    wheel = os.urandom(9 * 2**20)
    start(service, job("build"), job("test", needs=["build"]), event="pull_request")
    build = worker.claim()
    build.upload("artifact", "a.whl", wheel).raise_for_status()
    build.finish()
    test = worker.claim()
    (file,) = test.assignment.inputs

    assert test.request("GET", f"inputs/{file.sha256}").content == wheel
    assert list(service.blobs.listing()) == [file.sha256]
    assert not (service.home / "blobs").exists()

    test.finish()
    clock.advance(days=15)
    assert prune(service).blobs == 1
    with pytest.raises(FileNotFoundError):
        service.blobs.open(file.sha256)
