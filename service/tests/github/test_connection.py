"""What GitHub's answers mean, and keys that cannot sign."""

import time

import httpx
import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa

from kernelgate_service.core import clock
from kernelgate_service.core.settings import GitHubSettings
from kernelgate_service.github.connection import Connection, _failure
from kernelgate_service.github.errors import GitHubRejected, Unavailable


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, {"Retry-After": "7"}, "Slow down", 7),
        (429, {"Retry-After": "soon"}, "", 60),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": 900}, "", 900),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": -30}, "", 1),
        (403, {"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": 900}, "secondary rate limit", 60),
    ],
)
def test_a_rate_limit_says_how_long_to_wait(status, headers, message, seconds):
    sent = {k: v if isinstance(v, str) else str(int(time.time()) + v) for k, v in headers.items()}
    error = _failure(httpx.Response(status, headers=sent, json={"message": message}))
    assert (error.until - clock.now()).total_seconds() == pytest.approx(seconds, abs=2)


def test_a_lack_of_access_is_no_rate_limit():
    answer = httpx.Response(403, headers={"X-RateLimit-Remaining": "9"}, json={"message": "No"})
    assert isinstance(_failure(answer), GitHubRejected)


def test_a_key_that_cannot_sign_is_named(github, tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    whole = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    locked = pem.BestAvailableEncryption(b"password")
    settings = GitHubSettings(
        api_url=github.credentials()["api_url"], webhook_secret="s", app_id=1, private_key_file="k"
    )
    for content in (
        b"",
        whole[:600] + whole[-30:],
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, locked),
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo),
    ):
        (tmp_path / "k").write_bytes(content)
        with pytest.raises(Unavailable, match="k is not a private key in PEM form"):
            Connection(settings, tmp_path).send_as_app("GET", "/app")
