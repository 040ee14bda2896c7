import os

import ml_dtypes
import numpy as np
import pytest

from kernelgate_conformance.catalog import find_op, is_built_in
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.running import cache as caching
from kernelgate_conformance.running.cache import Cache, fingerprint, open_cache
from kernelgate_conformance.spec import Context


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELGATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def judged(monkeypatch):
    """The ids of the cases that were compared with their reference."""
    ids, judge = [], Trial.judge

    def counted(trial, response):
        if response.status != "unsupported":
            ids.append(trial.case.id)
        return judge(trial, response)

    monkeypatch.setattr(Trial, "judge", counted)
    return ids


def results(ran):
    return ran.code, ran.report["cases"], ran.report["ops"]


def test_a_second_run_needs_no_reference_and_reports_the_same(conform, folder, judged):
    cold = conform()
    assert len(set(judged)) == len(cold.having("passed")) > 0
    judged.clear()
    assert results(conform()) == results(cold)
    assert judged == []


def test_a_device_without_xxhash_knows_its_answers_too(conform, folder, judged, tmp_path):
    (tmp_path / "xxhash.py").write_text(
        f"open({str(tmp_path / 'asked')!r}, 'w')\nraise ImportError"
    )
    variant = ("--variant", f"PYTHONPATH={tmp_path}")
    cold = conform(*variant)
    judged.clear()
    assert results(conform(*variant)) == results(cold)
    assert (judged, cold.code, (tmp_path / "asked").exists()) == ([], 0, True)
    assert conform(*variant, fault="tail").code == 1


@pytest.mark.parametrize("fault", ["tail", "clobber", "race"])
def test_a_kernel_that_breaks_after_it_passed_fails_as_without_a_cache(conform, folder, fault):
    assert conform().code == 0
    broken = conform(fault=fault)
    assert broken.code == 1
    assert results(broken) == results(conform("--no-cache", fault=fault))


@pytest.mark.parametrize("fault", ["ulps3", "poison"])
def test_a_second_failing_run_reports_the_same(conform, folder, fault):
    first = conform("--dtypes", "float32", fault=fault)
    assert first.code == 1
    assert results(conform("--dtypes", "float32", fault=fault)) == results(first)


def test_a_pass_under_the_relaxed_profile_is_none_under_the_strict(conform, folder):
    assert conform("--ops", "multiply", "--profile", "relaxed", fault="flush").code == 0
    assert conform("--ops", "multiply", fault="flush").code == 1


def test_damaged_entries_are_made_again(conform, folder, judged):
    cold = conform()
    entries = {path: path.read_bytes() for path in folder.iterdir()}
    *smaller, large = sorted(entries, key=lambda path: len(entries[path]))
    for path in smaller:
        path.write_bytes(b"")
    large.write_bytes(entries[large][:-99] + bytes(99))
    assert results(conform()) == results(cold)
    judged.clear()
    assert results(conform()) == results(cold)
    assert judged == []


def test_no_cache_writes_nothing(conform, folder):
    conform("--no-cache", "--depth", "quick")
    assert not folder.exists()


def test_a_third_partys_op_is_never_cached():
    assert is_built_in(find_op("add"))
    assert not is_built_in(find_op("add").but(reference=np.subtract))


def test_an_edit_to_any_source_file_changes_every_key(tmp_path):
    source = tmp_path / "ops" / "binary.py"
    source.parent.mkdir()
    source.write_text("ulps = 1")
    Cache(tmp_path, fingerprint(tmp_path)).write("key", [b"old"])
    assert Cache(tmp_path, fingerprint(tmp_path)).read("key") == b"old"
    source.write_text("ulps = 2")
    assert Cache(tmp_path, fingerprint(tmp_path)).read("key") is None


def test_the_oldest_entries_make_room_and_other_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    earlier = Cache(tmp_path, "", limit=3200)
    for number in range(100):
        earlier.write(f"old {number}", [bytes(92)])
    assert earlier.read("old 0") is not None
    assert earlier.read("old 99") is None  # a run never evicts what it has itself used
    for path in tmp_path.iterdir():
        os.utime(path, (1, 1))
    later = Cache(tmp_path, "", limit=3200, started=2)
    later.read("old 0")
    for number in range(20):
        later.write(f"new {number}", [bytes(92)])
    assert all(later.read(key) for key in ("old 0", "new 0", "new 19"))
    assert sum(path.stat().st_size for path in tmp_path.glob("*.entry*")) <= 3200
    assert (tmp_path / "notes.txt").exists()


def test_a_write_that_fails_leaves_the_old_entry_and_no_litter(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    cache = Cache(tmp_path, "")
    cache.write("key", [b"old"])
    monkeypatch.setattr(caching.Path, "replace", full)
    cache.write("key", [b"new"])
    assert cache.read("key") == b"old"
    assert len(list(tmp_path.iterdir())) == 1


def test_under_ci_only_a_named_folder_is_used(tmp_path, monkeypatch):
    monkeypatch.delenv("KERNELGATE_CACHE")
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert open_cache().folder == tmp_path / "kernelgate"
    monkeypatch.setenv("CI", "true")
    assert open_cache() is None
    monkeypatch.setenv("KERNELGATE_CACHE", str(tmp_path / "named"))
    assert open_cache().folder == tmp_path / "named"


def test_a_folder_that_others_can_write_is_refused(conform, folder):
    folder.mkdir()
    folder.chmod(0o777)
    ran = conform()
    assert ran.code == 2
    assert "other users can write there" in ran.output


def test_the_next_bfloat16_is_the_one_that_ml_dtypes_gives():
    x = (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
    for y in (np.full_like(x, each) for each in (np.inf, -np.inf, 0.0, -0.0, 1.0, np.nan)):
        with np.errstate(all="ignore"):
            wanted = np.nextafter(*(v.astype(ml_dtypes.bfloat16) for v in (x, y))).astype(float)
            wide = [x.astype(float), y.astype(float)]
        (found,) = find_op("nextafter").evaluate(wide, {}, Context(DTYPES["bfloat16"]))
        wanted = np.where(x == y, wide[1], wanted)
        assert np.array_equal(found.exact, wanted, equal_nan=True)
        assert (np.signbit(found.exact) == np.signbit(wanted))[wanted == 0].all()


def test_rounding_to_bfloat16_gives_the_bits_that_ml_dtypes_does():
    lows = np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32)
    values = (np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | lows).view(np.float32)
    with np.errstate(all="ignore"):
        wanted = values.astype(ml_dtypes.bfloat16).astype(np.float32)
    assert DTYPES["bfloat16"].round(values).tobytes() == wanted.tobytes()
    assert np.isnan(DTYPES["bfloat16"].round(np.nan))
    assert DTYPES["bfloat16"].round(257) == 256
