"""Runs what a Compose file says as plain processes, since a test has no Docker engine.

Only the plumbing is translated: a volume becomes a folder, and each host a port on loopback.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from testservers import find_program, free_port, wait_for


class Stack(ExitStack):
    def __init__(self, services):
        super().__init__()
        self.services = services
        self.processes = {}
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="kernelgate-")))
        self.folder.chmod(0o755)
        self.ports = {port: str(free_port()) for port in ("5432", "6379", "8000")}

    def up(self):
        waiting = dict(self.services)

        def start_what_can():
            for name, service in list(waiting.items()):
                needs = service.get("depends_on", {}).items()
                if all(self._meets(need, how["condition"]) for need, how in needs):
                    self._start(name, waiting.pop(name))
            return not waiting

        wait_for(start_what_can, "every service to start", 180)
        for name, service in self.services.items():
            if "healthcheck" in service:
                wait_for(lambda name=name: self._meets(name, "service_healthy"), name)

    def execute(self, name, *command):
        """Like `docker compose exec`."""
        return subprocess.run(**self._options(name, command), capture_output=True, text=True)

    def output(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _meets(self, name, condition):
        if name not in self.processes:
            return False
        code = self.processes[name].poll()
        if condition == "service_completed_successfully":
            assert not code, self.output(name)
            return code == 0
        assert code is None, self.output(name)
        if condition == "service_started":
            return True
        how, *test = self.services[name]["healthcheck"]["test"]
        return self.execute(name, *["sh", "-c"] * (how == "CMD-SHELL"), *test).returncode == 0

    def _start(self, name, service):
        for volume in service.get("volumes", []):
            target = Path(self._translate(name, volume["target"]))
            if volume["type"] == "volume":
                target.mkdir(exist_ok=True)
            elif not target.exists():
                shutil.copy(volume["source"], target)
        image = service.get("image", "")
        command, user = service["command"], None
        if image.startswith("postgres"):
            user = "nobody" if os.geteuid() == 0 else None
            command = [*command, *self._initialise_postgres(name, user)]
        elif image.startswith("redis"):
            command = [*command, "--bind", "127.0.0.1"]
        with (self.folder / f"{name}.log").open("w") as log:
            options = self._options(name, command)
            process = subprocess.Popen(**options, user=user, stdout=log, stderr=log)
        self.processes[name] = process
        self.callback(process.wait, 60)
        self.callback(process.send_signal, signal.SIGINT)

    def _initialise_postgres(self, name, user):
        """What the image's entry point does with its POSTGRES_ variables."""
        env = self.services[name]["environment"]
        data = self._translate(name, "/var/lib/postgresql/data")
        if user:
            shutil.chown(data, user)
        (self.folder / "password").write_text(env["POSTGRES_PASSWORD"])
        initdb = [
            find_program("initdb"),
            "-N",
            "-E",
            "UTF8",
            "-U",
            env["POSTGRES_USER"],
            "-D",
            data,
        ]
        initdb += ["-A", "scram-sha-256", "--pwfile", self.folder / "password"]
        single = [find_program("postgres"), "--single", "-F", "-D", data, "postgres"]
        for command, text in ((initdb, ""), (single, f"CREATE DATABASE {env['POSTGRES_DB']}\n")):
            options = {"user": user, "cwd": data, "capture_output": True, "text": True}
            subprocess.run(command, input=text, check=True, **options)
        return ["-D", data, "-h", "127.0.0.1", "-p", "5432", "-k", data, "-F"]

    def _options(self, name, command):
        tools = (Path(sys.executable).parent, Path(find_program("postgres")).parent)
        env = {"PATH": os.pathsep.join([*map(str, tools), os.environ["PATH"]])}
        for key, value in self.services[name].get("environment", {}).items():
            env[key] = self._translate(name, value)
        words = [self._translate(name, str(word)) for word in command]
        return {"args": words, "env": env, "cwd": self.folder}

    def _translate(self, name, text):
        text = text.replace("/tmp/pulse", f"{self.folder}/{name}.pulse")
        volumes = self.services[name].get("volumes", [])
        for volume in (volume for volume in volumes if volume["type"] == "volume"):
            text = text.replace(volume["target"], str(self.folder / volume["source"]))
        text = re.sub(
            rf"(?<=[@/])({'|'.join(self.services)})(?=:\d)|^0\.0\.0\.0$", "127.0.0.1", text
        )
        return re.sub(r"\b(5432|6379|8000)\b", lambda port: self.ports[port[1]], text)
