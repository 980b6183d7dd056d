"""Training and search on a local Dask cluster."""

import shutil

import pytest
lazy from distributed import LocalCluster

pytestmark = pytest.mark.usefixtures("tone_corpus")


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(host="127.0.0.1", n_workers=1, threads_per_worker=2, dashboard_address=None) as cluster:
        yield cluster


def count_submitted_tasks(cluster):
    return cluster.scheduler.n_tasks


def test_train_on_cluster_matches_local_result(cluster, tone_corpus, earmark):
    initial_count = count_submitted_tasks(cluster)
    remote_summary = earmark("train", "--dask", cluster.scheduler_address)
    shutil.rmtree(tone_corpus.cache_directory)

    local_summary = earmark("train")

    assert count_submitted_tasks(cluster) > initial_count
    assert remote_summary["ece"] == pytest.approx(local_summary["ece"], abs=1e-4)


def test_search_fits_on_cluster(cluster, earmark):
    earmark("train")  # With the features cached, and time for one candidate, only fits remain to submit.
    initial_count = count_submitted_tasks(cluster)

    trials = earmark("search", "--minutes", "0.0001", "--dask", cluster.scheduler_address)

    assert count_submitted_tasks(cluster) > initial_count
    assert trials[0]["accuracy"] == 1
