"""Becomes one CTest test's own command, with `inner.py` on the path of any Python that it runs."""

import json
import os
import signal
import sys
from pathlib import Path


def main(name: str, *as_written: str) -> None:
    here = Path(__file__).parent
    order = json.loads((here / "orders.json").read_text("utf-8"))[name]
    commands = order.pop("commands")
    command = commands.get(str(Path.cwd())) or next(iter(commands.values()))
    # CTest lists no command whose program is missing, and a fixture may have made it since.
    command = command or as_written

    def led_by_ours(path: str) -> str:
        return os.pathsep.join(filter(None, [str(here / "site"), path]))

    os.environ["PYTHONPATH"] = led_by_ours(os.environ.get("PYTHONPATH", ""))
    os.environ["KERNELGATE_CTEST"] = json.dumps(order)
    # As in `cmake -E env PYTHONPATH=... python test.py`, which would drop ours.
    key = "PYTHONPATH="
    command = [key + led_by_ours(w[len(key) :]) if w.startswith(key) else w for w in command]
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"kernelgate: {command[0]} cannot be run: {error.strerror}")


if __name__ == "__main__":
    main(*sys.argv[1:])
