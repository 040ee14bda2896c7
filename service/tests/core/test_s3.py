import os
import re
from unittest.mock import Mock

import pytest
from botocore.awsrequest import AWSResponse

from kernelgate_service.core.settings import StorageSettings
from kernelgate_service.core.storage.blobs import S3Blobs
from kernelgate_service.operations.doctor.examination import _storage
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


@pytest.mark.parametrize("size", [10, 9 * 2**20])
def test_no_request_has_what_aliyun_oss_refuses(tmp_path, size):
    """That is a path-style address or an `aws-chunked` body. Nothing is sent anywhere."""
    keys = {"s3_access_key": "a", "s3_secret_key": "b", "s3_region": "cn-beijing"}
    where = {"s3_endpoint_url": "https://oss.invalid", "s3_addressing_style": "virtual"}
    blobs, requests = S3Blobs(StorageSettings(s3_bucket="builds", **where, **keys)), []

    def answer(request, **_):
        requests.append(request)
        body = b"<R><UploadId>1</UploadId></R>" if request.method == "POST" else b""
        return AWSResponse(request.url, 200, {"ETag": "e"}, Mock(stream=lambda: [body]))

    blobs._client.meta.events.register("before-send", answer)
    (tmp_path / "file").write_bytes(bytes(size))
    blobs.put("0" * 64, tmp_path / "file")
    assert len(requests) == (1 if size == 10 else 4)
    assert all(each.url.startswith("https://builds.oss.invalid/blobs/") for each in requests)
    assert not re.search("chunked|checksum|trailer", str([dict(r.headers) for r in requests]), re.I)


def test_the_doctor_tries_the_store(service, store):
    assert _storage(service).level == "ok"
    assert list(service.blobs.listing()) == []
    service.blobs._bucket = "no.such.bucket!"
    assert _storage(service).level == "problem"
