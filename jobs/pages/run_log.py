from django.http import JsonResponse

from jobs.pages.numbers import number_in
from jobs.runs import logs, terminal
from jobs.runs.loading import attempt_with_log, load_run
from jobsite.core.web.requests import Request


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
