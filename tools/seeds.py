"""Runs the suite with the shipped expectations on many seeds, and says which were clean.

    python -m tools.seeds torch:cpu --seeds 0-9 [--ops a,b] [--kinds a,b] [--json-dir DIR]

The results are those of one `kernelgate conform --seed N` for each seed. It takes all the seeds
of an op in turn, so that a framework which compiles does so once.
"""

import argparse
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.causes import causes
from kernelgate_conformance.commands.conform import Options, make_plan
from kernelgate_conformance.running import runner
from kernelgate_conformance.running.unit_runner import UnitResults, UnitRunner


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("--seeds", default="0-9", help="first-last")
    parser.add_argument("--ops", action="append", default=[])
    parser.add_argument("--kinds", action="append", default=[])
    parser.add_argument("--json-dir", type=Path, help="write each seed's report here")
    arguments = parser.parse_args()
    first, _, last = arguments.seeds.partition("-")
    options = Options(
        arguments.backend,
        ops=arguments.ops,
        kinds=arguments.kinds,
        expectations="shipped",
        timeout=120,
    )
    plan = make_plan(options, find_backend(options.backend))
    plans = {
        seed: replace(plan, selection=replace(plan.selection, seed=seed))
        for seed in range(int(first), int(last or first) + 1)
    }
    done: dict[int, list[UnitResults]] = {seed: [] for seed in plans}
    with closing(UnitRunner(plan)) as worker:
        preflight = worker.preflight()
        for unit in plan.selection.units():
            cases = []
            for seed, worker.plan in plans.items():
                done[seed].append(worker.run_unit(unit))
                cases += runner.gather(worker.plan, preflight, done[seed][-1:]).report.unexpected
            for cause in causes(cases):
                seeds = sorted({int(case.id.partition("@")[2] or 0) for case in cause.cases})
                print(
                    f"{cause.title} on seeds {seeds}\n    {cause.smallest}\n    {cause.example.id}",
                    flush=True,
                )
            print("finished", *unit, file=sys.stderr)
    clean = 0
    for seed, units in done.items():
        report = runner.gather(plans[seed], preflight, units).report
        clean += not report.unexpected
        print(f"{report.backend} seed {seed}: {report.counts}")
        if arguments.json_dir:
            arguments.json_dir.mkdir(parents=True, exist_ok=True)
            report.write(arguments.json_dir / f"{plan.backend.framework}-{seed}.json")
    print(f"{clean} of {len(plans)} seeds had no unexpected result")
    return int(clean < len(plans))


if __name__ == "__main__":
    raise SystemExit(main())
