"""How fast the webhook route answers under a steady stream, and whether anything is lost.

    make bench ARGS=webhooks

A real `kernelgate up` gates a repository on the GitHub stand-in, and handles every delivery.
The peer is the floor: the same web server with a route that only verifies the signature. Each
delivery has its own connection, and is timed from when it was due to be sent.
"""

import argparse
import asyncio
import hashlib
import hmac
import multiprocessing
import os
import socket
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.gate.hosting import Embedded
from github_standin import GitHub
from testservers import free_port, wait_for

PIPELINE = "jobs: {build: {pool: cpu, run: make}, unit: {pool: cpu, needs: build, run: test}}"
PULL_REQUESTS = 20
PAYLOAD_BYTES = 28_000  # A real pull_request payload, which is mostly links.
_DEALT_WITH = """SELECT count(*) FROM github_inbox WHERE event NOT LIKE 'kernelgate.%'
    AND (outcome LIKE 'handled%' OR outcome LIKE 'ignored%')"""


def requests_for(github: GitHub, count: int) -> list[bytes]:
    """Pull requests are opened, then pushed to, labelled, edited and commented on."""
    repository = github.repositories["acme/plugin"]
    with github.webhooks.held() as held:
        pulls = [
            repository.open_pull_request("maria", "Fix", {f"{n}.c": "0"})
            for n in range(PULL_REQUESTS)
        ]
        for step in range(count - len(pulls)):
            pull, turn = pulls[step % len(pulls)], step // len(pulls) % 10
            if turn == 9:
                pull.push({"kernel.c": str(step)})
            elif turn in (1, 2):
                (pull.label if turn == 1 else pull.unlabel)("maria", "skip-ci: unit")
            elif turn == 3:
                pull.edit(title=f"Fix {step}")
            else:
                pull.comment("maria", "/re-run all-failed" if turn == 4 else "Looks good.")
    links = {
        f"link_{n}": "https://example.invalid/" + "x" * 60 for n in range(PAYLOAD_BYTES // 100)
    }
    requests = []
    for delivery in held:
        delivery.payload["links"] = links
        headers, body = github.webhooks.request(delivery)
        headers |= {"Host": "localhost", "Content-Length": str(len(body)), "Connection": "close"}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        requests.append(f"POST /webhooks/github HTTP/1.1\r\n{head}\r\n".encode() + body)
    return requests


def stream(port: int, requests: list[bytes], rate: float) -> list[float]:
    """Milliseconds for each delivery that was answered with 202, in the order sent."""

    async def deliver(request: bytes, due: float) -> float | None:
        await asyncio.sleep(due - time.perf_counter())
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(request)
        status = await reader.readline()
        taken = (time.perf_counter() - due) * 1000
        writer.close()
        return taken if b" 202 " in status else None

    async def deliver_all() -> list[float | None]:
        start = time.perf_counter() + 0.5
        return await asyncio.gather(*(deliver(r, start + n / rate) for n, r in enumerate(requests)))

    return [taken for taken in asyncio.run(deliver_all()) if taken is not None]


def serve_floor(port: int, secret: str) -> None:
    import uvicorn
    from fastapi import FastAPI, Request

    app = FastAPI()

    @app.post("/webhooks/github", status_code=202)
    async def receive(request: Request) -> bool:
        digest = hmac.new(secret.encode(), await request.body(), hashlib.sha256).hexdigest()
        return hmac.compare_digest(f"sha256={digest}", request.headers["x-hub-signature-256"])

    uvicorn.run(app, port=port, log_level="error")


def measure(port: int, requests: list[bytes], rate: float) -> list[float]:
    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listening, "the server", 60)
    # In a process of its own, so that the stand-in's work does not count as the server's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as sender:
        sender.submit(time.sleep, 5).result()  # Both have finished starting by then.
        return sender.submit(stream, port, requests, rate).result()


def report(name: str, times: list[float]) -> float:
    times = sorted(times)
    median, p99 = times[len(times) // 2], times[int(len(times) * 0.99)]
    print(f"{name:11} median {median:5.1f} ms   p99 {p99:5.1f} ms   worst {times[-1]:6.1f} ms")
    return p99


def run_kernelgate(
    github: GitHub, requests: list[bytes], rate: float
) -> tuple[list[float], int, float]:
    """The times, how many deliveries were then dealt with, and how long the backlog lasted."""
    with Embedded(github.folder, github.repositories["acme/plugin"], workers=0) as gate:
        times = measure(gate.port, requests, rate)
        ended = time.monotonic()
        wait_for(lambda: gate.ask(_DEALT_WITH) >= len(times), "the inbox to empty", 1200)
        return times, gate.ask(_DEALT_WITH), time.monotonic() - ended


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rate", type=float, default=100, help="deliveries a second")
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder, GitHub(Path(folder)) as github:
        github.create_repository("acme/plugin", {".kernelgate.yml": PIPELINE}, writers=["maria"])
        requests = requests_for(github, int(options.rate * options.seconds))
        port = free_port()
        floor = multiprocessing.get_context("spawn").Process(
            target=serve_floor, args=(port, github.webhooks.secret), daemon=True
        )
        floor.start()
        floor_p99 = report("floor", measure(port, requests, options.rate))
        floor.terminate()
        times, handled, backlog = run_kernelgate(github, requests, options.rate)
    print(f"p99 is {report('kernelgate', times) / floor_p99:.1f} times the floor's")
    report("after 1 s", times[int(options.rate) :])  # The service is freshly started.
    print(f"sent {len(requests)}, answered {len(times)}, dealt with {handled}")
    print(f"the inbox was empty {backlog:.0f} s after the last delivery")
    sys.exit(0 if len(requests) == len(times) == handled else 1)


if __name__ == "__main__":
    main()
