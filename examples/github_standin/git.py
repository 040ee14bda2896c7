"""A bare repository, written to with plumbing so that no checkout is needed."""

import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path


class Submodule(str):
    """In place of a file's content: the commit that the path is pinned to."""


Files = Mapping[str, str | bytes | None]  # None deletes the file.

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "GitHub",
    "GIT_AUTHOR_EMAIL": "noreply@example.invalid",
    "GIT_COMMITTER_NAME": "GitHub",
    "GIT_COMMITTER_EMAIL": "noreply@example.invalid",
}


def _data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%b\n" % (len(raw), raw)


class BareRepository:
    def __init__(self, path: Path, default_branch: str) -> None:
        self.path = path
        self.commits: set[str] = set()
        path.mkdir(parents=True)
        self._git("init", "--quiet", "--bare", "--template=", f"--initial-branch={default_branch}")

    def commit(self, ref: str, parent: str | None, files: Files, author: str, message: str) -> str:
        """Point `ref` at a new commit. A file that starts with `#!` is executable."""
        script = bytearray(f"commit {ref}\nmark :1\n".encode())
        script += (
            f"committer {author} <{author}@example.invalid> {int(time.time())} +0000\n".encode()
        )
        script += _data(message)
        if parent:
            script += f"from {parent}\n".encode()
        for name, content in files.items():
            if content is None:
                script += f"D {name}\n".encode()
            elif isinstance(content, Submodule):
                script += f"M 160000 {content} {name}\n".encode()
            else:
                mode = "100755" if content[:2] in ("#!", b"#!") else "100644"
                script += f"M {mode} inline {name}\n".encode() + _data(content)
        script += b"\nget-mark :1\n"
        commit = self._git("fast-import", "--quiet", "--force", stdin=bytes(script))
        self.commits.add(commit)
        return commit

    def merge(self, ref: str, base: str, head: str, message: str) -> str:
        tree = self._git("merge-tree", "--write-tree", base, head)
        commit = self._git("commit-tree", tree, "-p", base, "-p", head, "-m", message)
        self.commits.add(commit)
        self.point(ref, commit)
        return commit

    def point(self, ref: str, commit: str) -> None:
        self._git("update-ref", ref, commit)

    def delete(self, ref: str) -> None:
        self._git("update-ref", "-d", ref)

    def _git(self, *arguments: str, stdin: bytes = b"") -> str:
        done = subprocess.run(
            ["git", f"--git-dir={self.path}", *arguments],
            input=stdin,
            capture_output=True,
            env=os.environ | _ENVIRONMENT,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"git {arguments[0]}: {(done.stderr or done.stdout).decode()}")
        return done.stdout.decode().strip()
