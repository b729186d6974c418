import os
import re
from contextlib import suppress
from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import trigger_client_event

from jobs.pages.forms.dialogs import ParamsForm
from jobs.pages.questions import ask_first, respond
from jobs.runs import artifacts, children, logs, new_runs, retries, stops, terminal, upstream
from jobs.runs.commit import attempts_allowed
from jobs.runs.lookups import attempt_of, attempt_with_log, load_run, visible_accesses
from jobs.runs.models import Attempt, Backfill, Run, Status, Wait
from jobs.runs.queue_reasons import reasons_of
from jobs.runs.reports import visible_report
from jobsite.core.access.models import Role, User
from jobsite.core.web.http import Request, done, number_in
from transformations.datasets.models import CheckResult

AGAIN_DIALOG = "jobs/pages/runs/again_dialog.html"
_WEB_ADDRESS = re.compile(rb"https?://[\w.:\[\]-]+(/[\w./-]*)?")
_DBT_ORDER = {status: place for place, status in enumerate(["error", "fail", "warn", "skipped"])}


@vary_on_headers("HX-Target")
def run_page(request: Request, run_id: int) -> HttpResponse:
    """Its own polls get the parts that change."""
    run = load_run(request.user, run_id)
    chosen = number_in(request, "attempt")
    attempts = list(run.attempts.order_by("number"))
    latest = attempts[-1] if attempts else None
    shown = attempt_of(run, chosen) if chosen is not None else latest
    context = {
        "project": run.project,
        "section": "runs",
        "run": run,
        "job": run.job,
        "reason": reasons_of([run]).get(run.pk),
        "waited": run.started_at and run.started_at - run.created_at,
        "params": children.shown_params(run).items(),
        "attempts": attempts,
        "attempts_allowed": max(attempts_allowed(run), run.attempt),
        "latest": latest,
        "shown": shown,
        "log_number": shown.number if shown else 0,
        "log_on_page": number_in(request, "log"),
        "is_spark": run.version and run.version.workflow_json["type"] == "spark",
        "spark_ui": latest and not latest.finished_at and _spark_ui(latest),
        **_origin(request.user, run),
        **_flow(request.user, run),
        **(_results(request.user, run, latest) if run.is_finished else {}),
    }
    is_poll = request.htmx.target == "run"
    response = render(request, "jobs/pages/runs/run_poll.html" if is_poll else "jobs/pages/runs/run.html", context)
    return trigger_client_event(response, "run-ended") if is_poll and run.is_finished else response


@require_POST
def cancel(request: Request, run_id: int) -> HttpResponse:
    run = load_run(request.user, run_id, Role.OPERATOR)
    stops.cancel(request.user, run.job, run)
    run.refresh_from_db(fields=["status"])
    return done(request, run, f"{'Cancelled' if run.is_finished else 'Stopping'} run #{run.pk}.")


def run_again(request: Request, run_id: int) -> HttpResponse:
    """With `downstream` in the address, as a step of its chain."""
    run = load_run(request.user, run_id, Role.OPERATOR)
    defaults = _defaults(run)
    form = ParamsForm.of(request, defaults=defaults, overrides={} if "defaults" in request.GET else run.overrides)
    context = {"run": run, "form": form}

    def start(confirm: bool) -> HttpResponse:
        new = new_runs.run_again(request.user, run.job, run, document.model_copy(update={"confirm": confirm}))
        return done(request, new, f"Started run #{new.pk}.")

    if form.is_valid():
        with form.catching():
            document = new_runs.RerunDocument.checked(form.document() | {"downstream": "downstream" in request.GET})
            # The form has shown them, so one that it does not send back was set to its default.
            run.overrides = {}
            return respond(request, ask_first(request, defaults | document.params, start), AGAIN_DIALOG, context)
    return render(request, AGAIN_DIALOG, context)


def _defaults(run: Run) -> dict[str, Any]:
    version = run.job.head(run.branch)
    return version.workflow.settable_params(run.mode) if version else {}


def _origin(user: User, run: Run) -> dict[str, Any]:
    return {
        "cause": run.cause_id and Run.objects.permitted(user).select_related("job").filter(pk=run.cause_id).first(),
        "backfill": run.backfill_id and Backfill.objects.permitted(user).filter(pk=run.backfill_id).first(),
    }


def _flow(user: User, run: Run) -> dict[str, Any]:
    wait = Wait.objects.select_related("decided_by").filter(pk=run.pk).first()
    counts = children.counts_of(run) if run.fans_out else None
    may_be_retried = retries.has_parts_to_retry(run) and (counts or not run.fans_out)
    retried_by = retries.later_retry(run) if may_be_retried else None
    return {
        "upstream": [pair for pair in upstream.visible_upstream(user, run) if pair[1] is not None],
        "wait": wait,
        "may_decide": wait and wait.role and wait.next_look and (run.job.user_role or 0) >= wait.role,
        "counts": counts,
        "may_retry": may_be_retried and not retried_by,
        "retried_by": retried_by,
    }


def _results(user: User, run: Run, latest: Attempt | None) -> dict[str, Any]:
    report = visible_report(user, run, latest.report) if latest else {}
    result = upstream.result_of(run) if run.status == Status.SUCCEEDED else None
    return {
        "previews_withheld": report.get("previews_withheld"),
        "has_params": run.job.can.operate and bool(_defaults(run)),
        "result": None if run.fans_out and all(each is None for each in result or ()) else result,
        "dbt": sorted(report.get("dbt", []), key=lambda line: _DBT_ORDER.get(line["status"], len(_DBT_ORDER))),
        "artifacts": sorted(artifacts.listed(latest).items()),
        "checks": CheckResult.objects.permitted(user)
        .filter(run_id=run.pk)
        .exclude(source="dbt")
        .select_related("dataset__project")
        .defer("sample")
        .order_by("status", "pk")[:200],
        "accesses": visible_accesses(user, run).order_by("is_output", "pk"),
        "previews": [
            {
                "name": name,
                "columns": preview["columns"],
                "count": preview["count"],
                "rows": [[row.get(column["name"]) for column in preview["columns"]] for row in preview["rows"]],
            }
            for name, preview in report.get("previews", {}).items()
            if run.version and run.version.workflow_json["type"] != "spark"
        ],
    }


def _spark_ui(attempt: Attempt) -> str | None:
    """The job's own code can write anything there, or leave a link or a pipe."""
    with suppress(OSError):
        marker = os.open(attempt.workspace.ui_marker, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            address = _WEB_ADDRESS.fullmatch(os.pread(marker, 500, 0).strip())
        finally:
            os.close(marker)
        return address[0].decode() if address else None
    return None


def log_piece(request: Request, run_id: int, number: int) -> JsonResponse:
    """For the page's script: the piece from `start`, the piece until `end`, or else the last one."""
    attempt = attempt_with_log(load_run(request.user, run_id), number)
    assert attempt is not None
    if (start := number_in(request, "start")) is not None:
        piece = logs.piece_from(attempt.log_path, start)
    elif (end := number_in(request, "end")) is not None:
        piece = logs.piece_until(attempt.log_path, end)
    else:
        piece = logs.last_piece(attempt.log_path)
    return JsonResponse(
        {
            "start": piece.start,
            "end": piece.end,
            "more": piece.more,
            "lines": terminal.spans(piece.text),
            "open_line": terminal.spans(piece.open_line),
            "size": logs.size_of(attempt.log_path),
            "finished": attempt.finished_at is not None,
        },
        headers={"Cache-Control": "no-store"},
    )
