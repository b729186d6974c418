import heapq

import pytest

from jobsite.core.web import polls
from jobsite.core.web.polls import Pacer


def share_used(costs, seconds=600):
    """Of a core, by polls of these costs that come each second unless told to pause; and the pauses last told."""
    pacer, due, used, pauses = Pacer(), [(number / len(costs), number) for number in range(len(costs))], 0, {}
    while due[0][0] < seconds:
        now, number = heapq.heappop(due)
        used += costs[number]
        pauses[number] = pacer.pause_after(costs[number], now)
        heapq.heappush(due, (now + max(pauses[number], 1), number))
    return used / seconds, pauses


def test_a_few_tabs_never_pause():
    assert set(share_used([0.02] * 3)[1].values()) == {0}


def test_many_tabs_keep_to_their_share_and_cheap_polls_come_back_sooner():
    used, pauses = share_used([0.005, 0.03] * 20)
    assert used == pytest.approx(polls.SHARE, rel=0.2)
    assert 0 < pauses[0] < pauses[1] <= polls.LONGEST_PAUSE_SECONDS


def test_only_polls_are_told_to_pause(viewer, logged_in, monkeypatch):
    monkeypatch.setattr(polls, "SHARE", 1e-9)
    client = logged_in(viewer)
    replies = [client.get("/", headers={"Jobsite-Poll": "true"}) for _ in range(4 * polls.CROWD)]
    assert "Jobsite-Pause" not in replies[0]
    assert float(replies[-1]["Jobsite-Pause"]) == polls.LONGEST_PAUSE_SECONDS
    assert "Jobsite-Pause" not in client.get("/")
