"""Whatever happens, and between whichever two queries, each event is in each destination exactly once."""

from contextlib import suppress

import pytest
from django.db import connection, transaction
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.transformations.streams.support import (
    FAILED,
    JOB,
    SPLIT,
    TO_BOTH,
    call,
    document,
    ids_in,
    post,
    queued,
    sized,
    work,
)
from transformations.streams.models import Checkpoint


def failing_job(passing):
    """Odd events also go to `odd`, where a size that is a letter fails, but for the first few of the three."""
    guard = f"size between 'a' and '{'Zabc'[passing]}' or cast(size as bigint) > 0"
    return document(SPLIT.replace("= 1;", f"= 1 | where {guard};"), destinations=TO_BOTH)


class Crash(BaseException):
    pass


class World:
    def __init__(self, author):
        self.author, self.posted = author, 0

    def post(self, number):
        ids = range(self.posted, self.posted + 1 + number % 5)
        post(sized({each: ["a", "b", "c", 1][each // 2 % 4] for each in ids}), shard=number % 2)
        self.posted += 1 + number % 5

    def work(self, number):
        work(1 + number % 3)

    def shrink_batches(self, number):
        Checkpoint.objects.update(batch_bytes=1 + number)

    def resend(self, number):
        """With a rule that lets more of the sizes pass, or fewer."""
        self.author.put(JOB, failing_job(number % 4))
        self.author.post(f"{FAILED}/resend")

    def fail_one(self, _):
        """Leave the sending of a failed event as the only task."""
        work()
        self.author.put(JOB, failing_job(0)), self.restart(0)
        post(sized({self.posted: "a", self.posted + 1: "a"}))
        self.posted += 2
        work()
        self.author.put(JOB, failing_job(3)), self.restart(0)
        work()
        self.author.post(f"{FAILED}/resend")

    def stop(self, _):
        self.author.post(f"{JOB}/stop")

    def start(self, _):
        self.author.post(f"{JOB}/start")

    def restart(self, _):
        self.author.post(f"{JOB}/restart")

    def hand_out_again(self, _):
        """A second slot gets the task in hand, and finishes first."""
        work(1)

    def crash(self, _):
        raise Crash

    def interrupt(self, number, event):
        """Do the next task, with that event before one of its queries. Only a crash can land inside a transaction."""
        if not (row := queued().first()):
            return
        depth, left = len(connection.atomic_blocks), [number % 24]

        def step(execute, sql, *arguments):
            is_open = len(connection.atomic_blocks) > depth or "SAVEPOINT" in sql
            if "SAVEPOINT" not in sql if event == "crash" else not is_open:
                left[0] -= 1 if event == "crash" else 2
                if left[0] in (-1, -2):
                    left[0] = -3
                    getattr(self, event)(number)
            return execute(sql, *arguments)

        with suppress(Crash), connection.execute_wrapper(step):
            call(row)
            queued().filter(pk=row.pk).delete()
        # Django takes a crash outside the task's transactions for one in the test's own.
        transaction.set_rollback(False)


NUMBERS = st.integers(0, 100)
STEPS = st.one_of(
    st.tuples(
        st.sampled_from(["post", "post", "work", "shrink_batches", "stop", "start", "restart", "resend"]), NUMBERS
    ),
    st.tuples(
        st.just("interrupt"), NUMBERS, st.sampled_from(["crash", "hand_out_again", "post", "stop", "restart", "resend"])
    ),
)


def at_every_query(event):
    return [step for number in range(24) for step in [("post", 0), ("interrupt", number, event), ("work", 2)]]


def while_sending_again(event):
    return [
        step
        for number in range(0, 24, 1 if event == "crash" else 2)
        for step in [("fail_one", 0), ("interrupt", number, event)]
    ]


@pytest.mark.long
@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=8, max_size=25))
@example(at_every_query("crash"))
@example(at_every_query("hand_out_again"))
@example(at_every_query("post"))
@example(while_sending_again("crash"))
@example(while_sending_again("hand_out_again"))
@pytest.mark.slowest
def test_each_event_is_in_each_destination_exactly_once(author, steps):
    with transaction.atomic():
        world = World(author)
        author.put(JOB, failing_job(0))
        for name, *arguments in steps:
            getattr(world, name)(*arguments)
        world.start(0)
        work()
        world.resend(3)
        work()
        found = sorted(ids_in("out")), sorted(ids_in("odd")), author.get(JOB).json()["totals"]["read"]
        transaction.set_rollback(True)
    assert found == (list(range(world.posted)), list(range(1, world.posted, 2)), world.posted)
