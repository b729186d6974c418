"""Running a schedule once: plan afresh, check its rights, and start a build unless all is fresh."""

import logging
from datetime import datetime

from django.db import transaction

from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.database import OUTAGES, database_now
from jobsite.core.faults import Conflict, Refusal
from jobsite.core.periods import period_at
from schedules.builds.models import Build
from schedules.builds.new_builds import refuse_while_surveyed, start_build
from schedules.builds.rights import require_authors_rights
from schedules.definitions.models import Firing, Outcome, Schedule, hold
from schedules.definitions.results import new_firing, record_error, report
from schedules.definitions.triggers import Mark, State
from schedules.planning.graph import load_graph
from schedules.planning.outlook import stale_upstream
from schedules.planning.planner import Clash, plan
from schedules.planning.work import Work

logger = logging.getLogger(__name__)


@transaction.atomic
def run_now(user: User, schedule: Schedule) -> Firing:
    """Also while it is paused. It builds with the rights of whoever last saved it, as its trigger would."""
    require(schedule, Role.OPERATOR)
    refuse_while_surveyed(schedule.project_id, schedule.branch)
    hold(schedule)
    now = database_now()
    cause = schedule.state.with_files(Mark(at=now, logical_time=now, is_for_now=True))
    # A firing that is due is for a time of its own, so it still happens.
    schedule.keep(State(due=schedule.state.due))
    firing = fire(schedule, cause, now, user)
    audit.record(user, audit.Action.STARTED, schedule, firing.message)
    return firing


def fire(schedule: Schedule, cause: Mark, now: datetime, user: User | None = None) -> Firing:
    """With its row locked."""
    firing = new_firing(schedule, cause, user)
    try:
        with transaction.atomic():
            _submit(firing)
    except Refusal as refusal:
        return record_error(schedule, cause, str(refusal), now, user)
    except Clash as clash:
        return record_error(schedule, cause, str(clash.reason), now, user)
    except OUTAGES:
        raise
    except Exception as error:
        logger.exception("The schedule %s could not be planned.", schedule.rid)
        problem = f"Jobsite itself failed ({type(error).__name__}). The site's log has the details."
        return record_error(schedule, cause, problem, now, user)
    if firing.outcome == Outcome.IGNORED:
        report(firing, now, schedule.get_absolute_url())
    return firing


def _submit(firing: Firing) -> None:
    schedule = firing.schedule
    options, graph = schedule.document.build, load_graph(schedule.branch)
    planned = plan(graph, schedule.selection)
    require_authors_rights(schedule, planned.parents)
    left_out = " ".join(sorted({str(reason) for reason in planned.unreachable.values()}))
    if not planned.parents:
        raise Conflict(f"No target can be built. {left_out}")
    firing.period_text = firing.period_text or str(period_at(firing.logical_time, firing.zone, schedule.timetable()))
    work = Work(graph, planned.parents, firing.moment, planned.only)
    work.add_recent(options.recent)
    is_needed = options.force or not work.is_fresh()
    firing.outcome = Outcome.SUBMITTED if is_needed else Outcome.IGNORED
    firing.message = "A build was started." if is_needed else "Everything was fresh."
    if not is_needed and options.type == "single" and stale_upstream(graph, planned):
        firing.message = "Nothing was built, but what it reads is out of date. A full build would build that too."
    firing.message += f" A target was left out. {left_out}" if left_out else ""
    firing.save()
    if is_needed:
        origin = {"schedule": schedule, "firing": firing, "started_by": firing.started_by}
        start_build(Build(project=schedule.project, is_for_now=firing.is_for_now, **origin), options, work)
