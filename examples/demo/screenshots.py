"""python -m demo.screenshots: runs the demo and photographs its dashboard for the docs."""

import shutil
import signal
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from demo import gallery, scenario
from demo.stage import EXAMPLES, Stage, staged

_IMAGES = EXAMPLES.parent / "docs" / "images"


def photograph(stage: Stage, chromium: str) -> None:
    (run,) = stage.api("runs", q=gallery.RED_PULL_REQUEST)["items"]
    (tests,) = (job for job in stage.api(f"runs/{run['id']}/failures")["items"] if job["failures"])
    case = max(tests["failures"], key=lambda case: len(case["samples"] or ()))
    in_the_dark = urlencode({"name": case["name"], "theme": "dark"})
    shots = {
        "run": f"/runs/{run['id']}",
        "matrix": "/matrix",
        "case": f"/jobs/{tests['job_id']}/case?{in_the_dark}",
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 880}, device_scale_factor=1.5)
        for name, address in shots.items():
            page.goto(stage.url + address)
            page.screenshot(path=_IMAGES / f"{name}.png")


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("The screenshots need chromium on the PATH.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the service stops too.
    with tempfile.TemporaryDirectory() as folder, staged(Path(folder)) as stage:
        scenario.tell(stage)
        gallery.fill(stage)
        photograph(stage, chromium)


if __name__ == "__main__":
    main()
