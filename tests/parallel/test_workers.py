import fcntl
import itertools
import multiprocessing
import operator
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalkin.crystal.errors import CrystalkinError, LabelError, StructureError
from crystalkin.labels.label import Label
from crystalkin.parallel.workers import Workers
from tests.parallel import faults
from tests.parallel.faults import cause_of, obey

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def workers():
    with Workers(2) as workers:
        yield workers


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("the condition never held")


@given(st.lists(st.integers() | st.just("raise"), max_size=200), st.integers(1, 1000))
def test_results_keep_their_order(workers, items, chunk):
    expected = ["raise: ValueError: two lines" if item == "raise" else 2 * item for item in items]
    assert list(workers.map(obey, items, cause_of, chunk=chunk)) == expected


@pytest.mark.parametrize("jobs", [1, 2])
def test_only_the_culprits_fail(jobs):
    items = ["segfault", 1, 2, "hang", 3, "exit", *range(40), "segfault"]
    with Workers(jobs) as workers:
        results = list(workers.map(obey, items, cause_of, seconds=1))
    assert [r for r in results if isinstance(r, int)] == [2 * i for i in items if isinstance(i, int)]
    assert results[0] == results[-1]
    assert results[0].startswith("segfault: it crashed its worker process twice (Segmentation fault")
    assert results[3] == "hang: stopped at the time limit of 1 s"
    assert results[5] == "exit: it crashed its worker process twice (exit status 3)"


def test_a_worker_killed_from_outside_loses_nothing(tmp_path):
    with Workers(1) as workers:
        assert list(workers.map(faults.die_once, [tmp_path / "flag"], cause_of)) == ["done"]
        (idle,) = workers.map(faults.process_id, [0], cause_of)
        psutil.Process(idle).kill()
        assert list(workers.map(obey, [1], cause_of)) == [2]


def test_chained_maps_read_only_a_little_ahead(workers):
    numbers = itertools.count()
    results = workers.map(obey, workers.map(obey, numbers, cause_of), cause_of)
    assert list(itertools.islice(results, 5)) == [0, 4, 8, 12, 16]
    assert next(numbers) < 1000


def test_threads_share_the_workers(workers):
    def job(start):
        return list(workers.map(obey, range(start, start + 100), cause_of))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(job, range(8))) == [[2 * i for i in range(s, s + 100)] for s in range(8)]


def test_little_work_starts_one_process_and_slow_work_spreads():
    before = set(psutil.Process().children())
    with Workers(8) as workers:
        list(workers.map(obey, range(5), cause_of))
        assert len(set(psutil.Process().children()) - before) == 1
        assert len(set(workers.map(faults.process_id, [0.6] * 3, cause_of))) == 2
    assert set(psutil.Process().children()) <= before


def test_warm_workers_spread_a_small_batch():
    with Workers(2) as workers:
        assert len(set(workers.map(faults.process_id, [0] * 16, cause_of))) == 1
        list(workers.map(obey, range(300), cause_of))
        assert len(set(workers.map(faults.process_id, [0.03] * 16, cause_of))) == 2


def test_freeing_memory_ends_the_idle_processes_and_work_goes_on():
    with Workers(1) as workers:
        before = workers.call(operator.call, os.getpid, "here")
        workers.free_memory()
        with pytest.raises(ProcessLookupError):
            os.kill(before, 0)
        assert workers.call(operator.call, os.getpid, "here") != before


def test_one_call_raises_what_the_function_raises(workers):
    assert workers.call(obey, 2, "here") == 4
    with pytest.raises(LabelError):
        workers.call(Label.parse, "no label", "here")
    with pytest.raises(StructureError, match="here: it crashed"):
        workers.call(obey, "segfault", "here")


def test_notes_from_libraries_are_not_shown(capfd):
    with Workers(1) as workers:
        assert list(workers.map(obey, ["note"], cause_of)) == ["note"]
    assert capfd.readouterr() == ("", "")


def test_a_worker_has_one_blas_thread(workers):
    assert list(workers.map(os.getenv, ["OPENBLAS_NUM_THREADS"], cause_of)) == ["1"]


def test_a_worker_does_not_hold_the_parents_file_lock(tmp_path):
    with Workers(1) as workers:
        with (tmp_path / "lock").open("w") as lock:
            os.set_inheritable(lock.fileno(), True)
            fcntl.flock(lock, fcntl.LOCK_EX)
            assert list(workers.map(obey, [1], cause_of)) == [2]
        with (tmp_path / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_copy_gets_its_own_processes(workers):
    ours = set(workers.map(faults.process_id, [0], cause_of))

    def in_the_copy():
        sys.exit(3 if ours.isdisjoint(workers.map(faults.process_id, [0], cause_of)) else 4)

    copy = multiprocessing.get_context("fork").Process(target=in_the_copy)
    copy.start()
    copy.join(60)
    assert copy.exitcode == 3


SCRIPT = """
import sys
sys.path.insert(0, {root!r})
from crystalkin.parallel.workers import Workers
from tests.parallel import faults
print("started")
print(list(Workers(2).map(faults.{function}, {items!r}, faults.cause_of)))
"""


@pytest.mark.parametrize("from_stdin", [False, True])
def test_a_script_needs_no_main_guard(tmp_path, from_stdin):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT.format(root=str(ROOT), function="obey", items=[1, 2]))
    command = [sys.executable, "-X", "dev", "-" if from_stdin else script]
    run = subprocess.run(command, input=script.read_text(), capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("started\n[2, 4]\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a stuck worker lives until its time limit")
def test_a_stuck_worker_dies_with_its_parent(tmp_path):
    note = tmp_path / "worker.pid"
    script = SCRIPT.format(root=str(ROOT), function="announce_and_hang", items=[str(note)])
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.DEVNULL) as parent:
        wait_until(note.exists)
        worker = psutil.Process(int(note.read_text()))
        parent.kill()

    def gone():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(gone)


def test_workers_that_cannot_start_are_an_error_not_a_refusal(monkeypatch):
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    with Workers(1) as workers, pytest.raises(CrystalkinError, match="end on starting"):
        list(workers.map(obey, [1], cause_of))
