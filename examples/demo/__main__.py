import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from demo import gallery, scenario
from demo.narration import WentOtherwise, say, step
from demo.stage import staged


@click.command()
@click.option("--exit", "then_exit", is_flag=True, help="Stop after the scenario.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free one.")
def main(then_exit: bool, port: int) -> None:
    """Tells the scenario, then keeps the dashboard open. Exits 1 if a step went otherwise."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started, told = time.monotonic(), False
    try:
        with (
            tempfile.TemporaryDirectory(prefix="kernelgate-demo-") as folder,
            staged(Path(folder), port) as stage,
        ):
            scenario.tell(stage)
            told = True
            step(f"Every step went as told, in {time.monotonic() - started:.0f} s.")
            if not then_exit:
                say(f"The dashboard is at {stage.url}  (Ctrl-C stops it)")
                say(f"To sign in there, the administrator's token is in {stage.home}/admin.token")
                gallery.fill(stage)
                step(f"The dashboard is at {stage.url}  (Ctrl-C stops it)")
                stage.service.wait()
    except WentOtherwise as error:
        click.secho(f"\nThe demo went otherwise: {error}", fg="red", err=True)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(0 if told else 130)


main(prog_name="demo", color=False if os.environ.get("NO_COLOR") else None)
