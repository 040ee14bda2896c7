import json
import re
from pathlib import Path

import click

from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import home_option

_PIPELINE = """\
# The jobs that gate this repository. `kernelgate lint` checks this file, and
# `kernelgate submit` runs it once it is committed.
pipefail: true  # `a | tee log` fails when `a` does.

jobs:
  build:
    pool: cpu
    run: echo "Put the build command here"
    # artifacts: [build/*.so]

  # unit:
  #   pool: cpu
  #   needs: [build]
  #   run: pytest --junitxml=out.xml
  #   junit: [out.xml]

  # ops:
  #   pool: cpu
  #   needs: [build]
  #   conform: {backend: "paddle:cpu", kinds: [forward, gradient]}
"""

_CONFIGURATION = """\
# `kernelgate doctor` checks this file and everything that it names.

# [server]
# public_url = "https://ci.example.org"

# Register a GitHub App whose webhook is PUBLIC_URL/webhooks/github, with this secret.
# [github]
# webhook_secret = "{secret}"
# app_id = 123456
# private_key_file = "github-app.pem"
# Or, in place of those two, and with commit statuses in place of check runs:
# token = "..."

[local]
pools = ["cpu"]

{repository}"""


@click.command()
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@home_option
def command(folder: Path, home: Path) -> None:
    """Write a starter pipeline in FOLDER and a starter configuration in --home.

    A file that exists is left as it is.
    """
    import secrets

    configuration = _CONFIGURATION.format(secret=secrets.token_hex(24), repository=_entry(folder))
    try:
        _write(folder / ".kernelgate.yml", _PIPELINE, 0o666)
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(home / "kernelgate.toml", configuration, 0o600)
    except OSError as error:
        raise CannotRun(f"cannot write {error.filename}: {error.strerror}") from None
    click.echo(f"Edit them, then run `kernelgate lint {folder} --home {home}`.")


def _write(path: Path, text: str, mode: int) -> None:
    try:
        path.touch(mode, exist_ok=False)
    except FileExistsError:
        click.echo(f"Kept {path}, which exists.")
    else:
        path.write_text(text, encoding="utf-8")
        click.echo(f"Wrote {path}.")


def _entry(folder: Path) -> str:
    """From the checkout's `origin`, without any credential in its address."""
    from kernelgate_cli.checkouts import origin_of

    hosted = r"(?:https?://|ssh://)?(?:[^@/]+@)?([\w.-]+\.\w+)[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?"
    if match := re.fullmatch(hosted, origin_of(folder)):
        host, name = match.groups()
        url = json.dumps(f"https://{host}/{name}.git")
        return f'[[repositories]]\nname = "{name}"\nclone_url = {url}\n'
    return '# [[repositories]]\n# name = "owner/name"\n# clone_url = "https://github.com/owner/name.git"\n'
