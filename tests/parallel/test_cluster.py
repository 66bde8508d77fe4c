import socket

import pytest

from crystalkin.crystal.errors import CrystalkinError
from crystalkin.parallel import cluster
from crystalkin.parallel.workers import Workers
from tests.parallel import faults
from tests.parallel.dask_cluster import dask_cluster
from tests.parallel.faults import cause_of, obey


def test_a_cluster_gives_the_local_results_through_faults(tmp_path, monkeypatch):
    items = [1, "segfault", 2, "hang", "raise", *range(100)]
    with Workers(1) as local:
        expected = list(local.map(obey, items, cause_of, seconds=1))
    with dask_cluster(tmp_path) as dask, Workers(scheduler=dask.address) as workers:
        assert list(workers.map(obey, items, cause_of, seconds=1)) == expected
        assert len(set(workers.map(faults.process_id, [0.2] * 8, cause_of, chunk=1))) == 2

        with monkeypatch.context() as patch, pytest.raises(CrystalkinError, match="install 99 there"):
            patch.setattr(cluster, "__version__", "99")
            list(workers.map(obey, [1], cause_of))

        results = []
        for result in workers.map(faults.double_slowly, range(400), cause_of, chunk=8):
            results.append(result)
            if len(results) == 100:
                dask.workers[0].kill()
        assert results == list(range(0, 800, 2))

        with pytest.raises(CrystalkinError, match="lost the Dask scheduler"):
            for _ in workers.map(faults.double_slowly, range(400), cause_of, chunk=8):
                dask.scheduler.kill()


def test_a_cluster_without_workers_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 1)
    with (
        dask_cluster(tmp_path, workers=0) as dask,
        Workers(scheduler=dask.address) as workers,
        pytest.raises(CrystalkinError, match="no worker"),
    ):
        list(workers.map(obey, [1], cause_of))


def test_a_wrong_address_is_one_line(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with Workers(scheduler=address) as workers, pytest.raises(CrystalkinError, match="cannot reach"):
            list(workers.map(obey, [1], cause_of))
