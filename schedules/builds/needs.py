"""Whether a step that is ready has to run, and for which moment."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from jobs.definitions.models import Version
from jobs.runs.models import Mode, Run, Status, Trigger
from jobs.runs.new_runs import new_run, pass_gate
from jobsite.core.cron import previous_tick
from jobsite.core.periods import Period, moment_for
from schedules.builds.models import Build, Step
from schedules.planning.freshness import FRESH, UNCHANGED
from schedules.planning.graph import Spec, among, load_specs
from schedules.planning.reasons import Reason, Why
from schedules.planning.verdicts import Judge


class Need(NamedTuple):
    reason: Reason
    run: Run | None = None
    """Unsaved. Without it, the step is skipped or waits."""
    rival: int | None = None


class Needs:
    """For one move of a build. First the steps that are ready are judged; once another is asked for, all in one go."""

    def __init__(self, build: Build, ready: Collection[Step], unstarted: Collection[Step]) -> None:
        self.build, self._batches = build, [ready, unstarted]
        self._judges: dict[int, Judge | None] = {}
        self._verdicts: dict[int, Reason] = {}
        self._unstarted = unstarted

    def spec(self, step: Step) -> Spec | None:
        """None if its job was deleted."""
        while step.key not in self._judges:
            steps = [each for each in self._batches.pop(0) if each.key not in self._judges]
            specs = load_specs(Version.objects.filter(pk__in=among({each.version_id for each in steps})))
            judge = Judge(specs, self.build.branch)
            self._judges |= {each.key: judge if each.key in judge.specs else None for each in steps}
        found = self._judges[step.key]
        return found.specs[step.key] if found else None

    def of(self, step: Step) -> Need:
        """For a step that has a spec."""
        if (verdict := self._verdict(step)) == FRESH or verdict.why == Why.DONE_SINCE:
            return Need(verdict)
        build, judge = self.build, self._judges[step.key]
        assert judge is not None
        periodic = judge.periodic.get(step.key)
        versions = Version.objects.select_related("job__pool").filter(pk=judge.specs[step.key].version)
        if (version := periodic.version if periodic else versions.first()) is None:
            return Need(Reason(Why.DELETED))
        run = new_run(version.job, version, Trigger.BUILD, step.moment or build.moment, branch=build.branch)
        run.started_by_id, run.backfill_id, run.confirmed = build.started_by_id, build.backfill_id, step.confirmed
        run.only = step.only
        if version.is_dbt and step.earlier_runs and not step.run_id:
            run.retry_of = step.earlier_runs[-1]
        run.files = build.firing.files if build.firing else []
        run.is_repair = self._is_repair(step)
        run.is_for_now, asked = build.is_for_now and not run.is_repair, run.logical_time
        if found := pass_gate(run, periodic.parts if periodic else None):
            return Need(Reason(Why.OTHER_BUILD if found.rival else Why.LEFT_OUT), rival=found.rival)
        if run.interval_start is None and version.uses_logical_time and build.schedule:
            ticks = (previous_tick(*each, run.logical_time) for each in build.schedule.timetable())
            run.interval_start = max(filter(None, ticks), default=None)
        if run.logical_time != asked and not build.force:
            verdict = judge.verdict(step.key, run.moment)
        if verdict.why == Why.GIT:
            run.unless_commit = judge.present.commit(judge.specs[step.key])
        return Need(verdict, None if verdict == FRESH else run)

    def _is_repair(self, step: Step) -> bool:
        return bool(step.logical_time and (self.build.start or step.logical_time != self.build.logical_time))

    def _verdict(self, step: Step) -> Reason:
        build, judge = self.build, self._judges[step.key]
        assert judge is not None
        if step.confirmed:
            return Reason(Why.FORCED)
        is_done = build.is_retried and self.success_since(step) is not None
        if build.force and not is_done:
            return Reason(Why.FORCED)
        if step.pk not in self._verdicts and self._is_repair(step) and step.key in judge.periodic:
            # Many at a time, as most may be fresh.
            later = [each for each in self._unstarted if each.key == step.key and each.position >= step.position][:100]
            moments = [moment for each in later if (moment := each.moment)]
            verdicts = judge.periodic[step.key].verdicts(moments, to_the_instant=False)
            self._verdicts |= {each.pk: v for each, v in zip(later, verdicts, strict=True) if self._is_repair(each)}
        verdict = self._verdicts.get(step.pk) or judge.verdict(step.key, step.moment or build.moment)
        is_same = verdict.why in (Why.IMPURE, Why.LOGICAL_TIME) or (build.force and verdict.why in UNCHANGED)
        return Reason(Why.DONE_SINCE) if is_done and is_same else verdict

    def success_since(self, step: Step) -> int | None:
        """A run that has made the step's period, or replaced it with a later one, since the build began."""
        judge = self._judges[step.key] if self.spec(step) else None
        periodic, moment = judge and judge.periodic.get(step.key), step.moment or self.build.moment
        period = moment_for(periodic.job.timetable(), moment).period if periodic else moment.period
        by_period = periodic and not periodic.parts.replaces_whole
        fits = period.overlaps if by_period else lambda made: not made.precedes(period)
        return next((run for made, run in self._successes[step.key].items() if fits(made)), None)

    @cached_property
    def _successes(self) -> dict[int, dict[Period, int]]:
        runs = Run.objects.filter(
            job__in=among({step.key for step in self._unstarted}),
            branch=self.build.branch,
            mode=Mode.PRODUCTION,
            status=Status.SUCCEEDED,
            created_at__gte=self.build.created_at,
        )
        found: dict[int, dict[Period, int]] = defaultdict(dict)
        for run in runs.only("job", "period_text", "logical_time").order_by("-pk"):
            found[run.job_id].setdefault(run.period, run.pk)
        return found
