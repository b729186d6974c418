"""What a build's runs are given: the results before them, and the files that have arrived."""

import pytest

from jobs.runs import upstream
from jobs.runs.models import Run
from tests.jobs.runs.test_joins import again
from transformations.files.store import save_file


def test_a_run_and_its_reruns_get_the_results_of_the_jobs_that_make_its_inputs(shop):
    first, second = shop.chain("raw", "a", "b")
    shop.work(shop.desk.start(first), result=7)
    shop.build(type="single", targets=["b"], failing=["make-b"])
    run = second.runs.get()
    for _ in range(3):
        assert upstream.results_for(run) == {"make-a": 7}
        run = shop.desk.work(again(shop.desk, run), "No.")


@pytest.fixture
def arrive(shop):
    shop.job("a", pure=False)
    shop.dataset("raw"), shop.dataset("other")
    both = {"all": [{"file_arrived": "*.csv"}, {"dataset_updated": "raw"}]}
    shop.schedule(targets=["a"], trigger={"any": [both, {"dataset_updated": "other"}]})

    def arrive(path):
        save_file(shop.desk.project, path, [b"1"], None)
        shop.clock()

    return arrive


def files_of_runs():
    return list(Run.objects.order_by("pk").values_list("files", flat=True))


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_file_goes_to_the_next_build_whatever_starts_that(shop, arrive, by_hand):
    arrive("one.csv")
    shop.call("POST", "/schedules/daily/runs") if by_hand else shop.update("other")
    shop.settle()
    assert files_of_runs() == [["one.csv"]]


def test_a_file_that_arrives_while_a_build_is_due_goes_to_that(shop, arrive):
    for _ in range(2):
        shop.update("other")
        shop.clock()
    arrive("one.csv")
    shop.settle()
    assert files_of_runs() == [[], ["one.csv"]]
