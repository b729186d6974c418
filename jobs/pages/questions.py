"""Putting the gate's question to a person. Their answer holds only for what they were asked."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import render

from jobs.runs.gate import NeedsConfirmation
from jobsite.core.web.http import Request


class Question(NamedTuple):
    reason: str
    answer: str
    """What the button that goes ahead sends as `confirm`."""


def ask_first(request: Request, asked: Any, act: Callable[[bool], HttpResponse]) -> HttpResponse | Question:
    """`act` is told whether it is confirmed. It is not, if the reason or what is `asked` for has changed since."""
    try:
        return act(False)
    except NeedsConfirmation as refusal:
        reason = refusal.faults[0].message
    answer = answer_to(reason, asked)
    return act(True) if request.POST.get("confirm") == answer else Question(reason, answer)


def answer_to(reason: str, asked: Any) -> str:
    return hashlib.sha256(json.dumps([reason, asked], sort_keys=True, default=str).encode()).hexdigest()


def respond(request: Request, result: HttpResponse | Question, template: str, context: dict[str, Any]) -> HttpResponse:
    """The template extends jobs/pages/runs/asking_dialog.html."""
    return render(request, template, context | {"question": result}) if isinstance(result, Question) else result
