"""`ctest` jobs, with real CMake."""

import shutil
import sys

import pytest

from kernelgate_service.core.settings import QuarantineSettings
from kernelgate_service.results import queries
from kernelgate_service.results.sheets import Sheet
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.tables import Job
from kernelgate_service.verdicts.flaky import quarantine
from service.tests import support
from testservers import wait_for
from workers.tests.bench import REPOSITORY, Bench

pytestmark = pytest.mark.skipif(not shutil.which("ctest"), reason="needs CMake")

FILES = {
    "CMakeLists.txt": f"""
cmake_minimum_required(VERSION 3.19)
project(chip NONE)
enable_testing()
set(PYTHON "{sys.executable}")
add_test(NAME prepare COMMAND sh -c "echo ready > prepared; cp /bin/true late")
add_test(NAME "odd [name]" COMMAND sh -c [[test -f prepared && test "$1$MODE" = "a bfast"]] - "a b")
set_tests_properties(prepare PROPERTIES FIXTURES_SETUP files)
set_tests_properties("odd [name]" PROPERTIES FIXTURES_REQUIRED files ENVIRONMENT MODE=fast)
add_test(NAME made_late COMMAND ${{CMAKE_BINARY_DIR}}/late)
set_tests_properties(made_late PROPERTIES FIXTURES_REQUIRED files)
add_test(NAME must_fail COMMAND false)
set_tests_properties(must_fail PROPERTIES WILL_FAIL ON)
add_test(NAME off COMMAND false)
set_tests_properties(off PROPERTIES DISABLED ON)
add_subdirectory(ops)
""",
    "ops/CMakeLists.txt": """
set(HERE ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME add_op COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${HERE}/lib
  ${PYTHON} ${HERE}/add.py)
add_test(NAME bad_pytest COMMAND ${PYTHON} -m pytest -p no:kernelgate_conformance --rootdir=${HERE}
  ${HERE}/test_sin.py)
foreach(way crash import class hang)
  add_test(NAME bad_${way} COMMAND ${PYTHON} ${HERE}/bad.py)
  set_tests_properties(bad_${way} PROPERTIES ENVIRONMENT WAY=${way})
endforeach()
set_tests_properties(bad_hang PROPERTIES TIMEOUT 0.1)
foreach(way abort exit0 class failfast pytest)
  add_test(NAME half_${way} COMMAND ${PYTHON} ${HERE}/half.py ${way})
endforeach()
add_test(NAME bad_unbuilt COMMAND no-such-program)
""",
    "ops/lib/helper.py": "",
    "ops/add.py": """
import unittest, helper
class TestAdd(unittest.TestCase):
    def test_float(self): pass
    def test_half(self):
        for size in (1, 2):
            with self.subTest(size): self.assertEqual(size, 1)
    @unittest.skip("no float64")
    def test_double(self): pass
unittest.main()
""",
    "ops/test_sin.py": "def test_one(): pass\ndef test_two(): assert 1 == 2\n",
    "ops/half.py": """
import os, sys, unittest
way = os.environ.setdefault("WAY", sys.argv[-1])
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        if way == "class": os._exit(1)
    def test_dies(self):
        if way == "failfast": self.fail("known")
        os._exit(0) if way == "exit0" else os.abort()
class B(unittest.TestCase):
    def test_broken(self): self.fail("by the change")
    def test_sound(self): pass
class C(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("no card")
    def test_skipped(self): pass
if __name__ == "__main__" and way == "pytest":
    import pytest
    sys.exit(pytest.main(["-p", "no:kernelgate_conformance", "--rootdir", sys.path[0], __file__]))
elif __name__ == "__main__":
    unittest.main(argv=["half"], failfast=way == "failfast")
""",
    "ops/bad.py": """
import os, time, unittest
way = os.environ["WAY"]
if way == "import": import no_such_module
if way == "hang": time.sleep(60)
class T(unittest.TestCase):
    @classmethod
    def setUpClass(cls): assert way != "class"
    def test_a(self): self.fail("known")
    def test_b(self): os.abort()
unittest.main()
""",
}


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("ctest"), verdicts={"confirmations": 1}) as bench:
        bench.repo.commit(FILES)
        yield bench.worker()


def results(worker, attempt):
    with worker.bench.service.database.read() as session:
        sheet = Sheet(session, session.get_one(ResultSet, attempt.id))
        return sheet.statuses(sheet.names.all())


def run_ctest(worker, **options):
    service = worker.bench.service
    run = worker.start_job(None, setup="cmake -S . -B build > /dev/null", ctest=options)
    wait_for(lambda: support.load(service, run).finished_at, "the run to end")
    return support.load(service, run).jobs[0]


def test_inner_cases_are_tracked_re_run_and_quarantined_singly(worker):
    job = run_ctest(worker, exclude="^(bad|half)_", parallel=2)
    first, again = (results(worker, attempt) for attempt in job.attempts)
    assert first == {
        "add_op": "passed",
        "add_op::TestAdd.test_double": "skipped",
        "add_op::TestAdd.test_float": "passed",
        "add_op::TestAdd.test_half": "failed",
        "made_late": "passed",
        "must_fail": "passed",
        "odd [name]": "passed",
        "off": "skipped",
        "prepare": "passed",
    }, worker.bench.log(job.attempts[0])
    assert again == {"add_op": "passed", "add_op::TestAdd.test_half": "failed"}
    assert "add_op::TestAdd.test_half: AssertionError: 2 != 1" in job.detail

    with worker.bench.service.database.write() as session:
        options = {"reason": "It is wrong", "by": "ana", "disabled": True}
        quarantine.add_by_hand(session, QuarantineSettings(), REPOSITORY, "test_half", **options)
    job = run_ctest(worker, include="add_op")
    assert (job.state, len(results(worker, job.attempts[0]))) == ("passed", 3)


def test_what_no_inner_case_accounts_for_fails_the_file(worker):
    job = run_ctest(worker, include="^bad_", parallel=2)
    with worker.bench.service.database.read() as session:
        failures = queries.failures(session, session.get_one(Job, job.id), 100)
    said = {failure.name: failure.message for failure in failures}
    wanted = {
        "bad_class": "AssertionError",
        "bad_class::T.test_a": "AssertionError",
        "bad_class::T.test_b": "AssertionError",
        "bad_crash": "it ended during T.test_b",
        "bad_crash::T.test_a": "known",
        "bad_crash::T.test_b": "The process ended during this case: Subprocess aborted",
        "bad_hang": "Timeout",
        "bad_import": "No module named 'no_such_module'",
        "bad_pytest::test_sin.test_two": "assert 1 == 2",
        "bad_unbuilt": "no-such-program cannot be run",
    }
    assert said.keys() == wanted.keys()
    assert {name: text for name, text in said.items() if wanted[name] not in text} == {}
    first, again = (results(worker, attempt) for attempt in job.attempts)
    assert first.keys() - again.keys() == {"bad_pytest::test_sin.test_one"}


def test_a_file_that_dies_halfway_hides_none_of_its_cases(worker):
    job = run_ctest(worker, include="^half_", parallel=2)
    found = results(worker, job.attempts[0])
    for way in ("abort", "exit0", "class", "failfast", "pytest"):
        cases = {n.rpartition("test_")[2]: s for n, s in found.items() if f"half_{way}::" in n}
        wanted = {"dies": "failed", "broken": "failed", "sound": "passed", "skipped": "skipped"}
        assert cases == wanted, worker.bench.log(job.attempts[0])
        assert found[f"half_{way}"] == ("passed" if way == "failfast" else "failed")


def test_what_ctests_own_report_calls_not_run_has_failed(worker):
    run = "cmake -S . -B build; cd build; ctest -R 'unbuilt|off' --output-junit r.xml || true"
    attempt = worker.run(run, junit=["build/r.xml"])
    assert results(worker, attempt) == {"bad_unbuilt": "failed", "off": "skipped"}


@pytest.mark.parametrize(
    ("options", "why"),
    [({"include": "nothing"}, "finds no test to run"), ({"dir": "ops"}, "has no CTestTestfile")],
)
def test_no_tests_is_a_failure_that_says_so(worker, options, why):
    job = run_ctest(worker, **options)
    assert (job.state, why in worker.bench.log(job.attempts[0])) == ("failed", True)
