"""When the periods of a job begin, also if it has no schedule of its own."""

import re
from contextlib import suppress
from functools import cached_property

from jobs.definitions.models import Job, Version
from jobsite.core.periods import DAILY, Timetable, splits_days
from schedules.definitions.models import Schedule
from schedules.planning.graph import Graph, among
from schedules.planning.planner import Clash, plan, reach

_FINER_THAN_DAYS = re.compile("logical_(period|time)|(interval|period)_start", re.IGNORECASE)


class Cadences:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def of(self, version: Version) -> Timetable:
        """Its own or that of what triggers it, else that of a schedule that builds it or its inputs, or none."""
        if own := version.job.cadence():
            return own
        found = self._handed_on(version.job_id)
        if splits_days(found) and not _FINER_THAN_DAYS.search(str(version.workflow_json)):
            return [(DAILY, found[0][1])]
        return found

    def _handed_on(self, start: int) -> Timetable:
        graph, seen, level = self.graph, {start}, [start]
        while level:
            for job in level:
                if found := self._own.get(job) or self._by_schedules.get(job):
                    return found
            above = {each for job in level for read in graph.specs[job].inputs for each in graph.producers[read]}
            # What is made once for all periods has none to hand on.
            level = sorted(job for job in above - seen if graph.specs[job].by_period)
            seen |= above
        return []

    @cached_property
    def _own(self) -> dict[int, Timetable]:
        periodic = among(spec.job for spec in self.graph.specs.values() if spec.by_period)
        scheduled = Job.objects.filter(pk__in=periodic, settings_json__schedule__has_key="cron")
        rows = scheduled.values_list("pk", "settings_json__schedule")
        return {job: [(schedule["cron"], schedule["timezone"])] for job, schedule in rows}

    @cached_property
    def _by_schedules(self) -> dict[int, Timetable]:
        found: dict[int, Timetable] = {}
        below = self._made_by_period()
        on_branch = Schedule.objects.filter(branch=self.graph.branch).order_by("-pk")
        selections = on_branch.values_list("pk", "selection_json__targets", "selection_json__jobs")
        concerned = [pk for pk, targets, jobs in selections if not below.isdisjoint([*(targets or ()), *(jobs or ())])]
        for schedule in on_branch.filter(pk__in=among(concerned)):
            with suppress(Clash):
                if timetable := schedule.timetable():
                    found |= dict.fromkeys(plan(self.graph, schedule.selection).parents, timetable)
        return found

    def _made_by_period(self) -> set[int]:
        """The jobs that go by period, and all datasets and jobs below them. Only a build of these can run them."""
        graph = self.graph
        periodic = (spec.job for spec in graph.specs.values() if spec.by_period)
        return reach(periodic, lambda pk: graph.specs[pk].outputs if pk in graph.specs else graph.readers[pk])
