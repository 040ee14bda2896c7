import pytest

from service.tests import support


@pytest.fixture
def files():
    return {".kernelgate.yml": "jobs:\n  unit: {pool: cpu, run: jest, junit: [out.xml]}\n"}


def test_a_maintainer_quarantines_a_test_and_releases_it(gate):
    pull = gate.open()
    claimed = gate.worker.claim()
    claimed.upload("junit", "out.xml", b'<testcase classname="Add" name="sums two"/>')
    claimed.finish()

    def issue():
        support.run_tasks(gate.service, "flaky")
        gate.settle()
        return next((each for each in gate.repository.issues.values() if each.number != 1), None)

    gate.say(pull, "olga", "/quarantine `sums two` it races")
    assert "needs a reason" in gate.say(pull, "wei", "/quarantine `sums two`")
    assert "No test named" in gate.say(pull, "wei", "/quarantine nothing it races")
    assert issue() is None
    assert "is in quarantine" in gate.say(pull, "wei", "/quarantine `sums two` ask @everyone")
    assert (issue().title, issue().state) == ("Flaky test: Add::sums two", "open")
    assert "@wei" in issue().body
    assert "@everyone" not in issue().body
    assert "is out of quarantine" in gate.say(pull, "wei", "/unquarantine sums two")
    assert issue().state == "closed"
