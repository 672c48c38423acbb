"""Real worker processes, on the loopback address."""

import os
import signal
import socket

import numpy as np
import pytest
from distributed import LocalCluster
from helpers import radar, read, write

from fieldwise import denoise, denoise_file
from fieldwise.core.errors import ClusterError
from fieldwise.engine import cluster as cluster_module
from fieldwise.engine.runner import Runner
from fieldwise.io.readers.opening import open_scene


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started


def test_killing_a_worker_changes_nothing(cluster, tmp_path, rng, monkeypatch):
    write(tmp_path / "in.tif", radar(rng)[1])
    monkeypatch.chdir(tmp_path)  # which the workers do not
    expected = denoise("in.tif", "fast", tile=64).image.astype(np.float32)
    victim = next(iter(cluster.workers.values())).pid

    def kill(done, total):
        if done == 3:
            os.kill(victim, signal.SIGKILL)

    denoise_file("in.tif", "out.tif", "fast", tile=64, scheduler=cluster.scheduler_address, progress=kill)
    # A kernel that was just compiled rounds a little differently from one that a worker loads.
    np.testing.assert_allclose(read("out.tif"), expected, rtol=1e-5)


def test_a_path_that_workers_cannot_see_is_named(cluster, tmp_path, rng):
    path = write(tmp_path / "in.tif", rng.random((20, 20)))
    with open_scene(path) as scene:
        pickled = scene.read
        path.unlink()
        with pytest.raises(ClusterError, match=r"in\.tif does not exist: keep it where every worker"):
            list(Runner({"scheduler": cluster.scheduler_address}).map(pickled, [None], 1))


def test_an_unreachable_scheduler_is_refused_and_leaves_no_file(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_TIMEOUT", 0.3)
    scene = write(tmp_path / "in.tif", radar(rng, 64)[1])
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="No Dask scheduler"):
            denoise_file(scene, tmp_path / "out.tif", scheduler=f"127.0.0.1:{silent.getsockname()[1]}")
    assert list(tmp_path.iterdir()) == [scene]
