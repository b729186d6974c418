"""Why something is or is not built. A reason holds an id, and gets a name only for a reader who may see it."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db import models

from jobsite.core.access.models import Resource, User
from schedules.planning.graph import among


class Why(models.TextChoices):
    FRESH = "fresh", "Its inputs, logic and parameters are those of its last build."
    NEVER_BUILT = "never_built", "It has never been built."
    LOGIC = "logic_changed", "Its logic has changed."
    PARAMS = "params_changed", "Its parameters have changed."
    INPUT = "input_changed", "{} has changed."
    OUTPUT = "output_changed", "{} was rolled back or written by another run."
    RESET = "position_reset", "Its position was reset, so it reads everything again."
    LAST_FAILED = "last_failed", "Its last run failed."
    LOGICAL_TIME = "logical_time", "It uses the logical time, which has changed."
    UNRECORDED = "unrecorded", "What it was made from is not on record."
    MISSING = "missing", "No run has made this period."
    GIT = "git_may_have_moved", "Its Git branch may have a new commit. A run looks, and is skipped if there is none."
    IMPURE = "impure", "It may depend on more than its input datasets, so it is never fresh."
    OUTSIDE = "outside", "Its last load is up to date, but others may have changed the table since."
    UPSTREAM = "upstream", "It depends on {}, which is out of date."
    FORCED = "forced", "The build is forced."

    NO_PRODUCER = "no_producer", "No job produces it."
    DRAFT = "draft", "The job is a draft: it has no valid workflow on this branch."
    NOT_REACHED = "not_reached", "No input leads to it."
    ONLY_ON_MAIN = "only_on_main", "The path to it needs a job spec that only `main` has."
    BETWEEN = "between", "It lies between another input and a target, so it is built."
    SIBLING = "sibling", "It is written all the same, by a job that is built for another dataset."
    READ = "read", "It is read, but not built."
    LEFT_STALE = "left_stale", "It is out of date, and is read but not built. A full build would build it."
    TWO_PRODUCERS = "two_producers", "Two jobs produce {} on this branch. Change one of them."
    CYCLE = "cycle", "{} depends on its own output on this branch. Change one of the jobs in that cycle."

    OTHER_BUILD = "other_build", "Another build is running this job, or writing one of its datasets."
    LEFT_OUT = "left_out", "Its period has already been written, and its rows would be there twice."
    DONE_SINCE = "done_since", "It has succeeded since the build began."
    BACKFILL_FAILED = "backfill_failed", "A run of its backfill has failed. It goes on once that period is made."
    PARENT = "parent", "It depends on {}, which did not succeed."
    CHOSE_SKIP = "chose_skip", "Its own code skipped it."
    AFTER_SKIP = "after_skip", "It depends on {}, which was skipped."
    ABORTED = "aborted", "Another job failed, and the build aborts on failure."
    CANCELLED = "cancelled", "The build was cancelled."
    DELETED = "deleted", "The job was deleted."


class Reason(NamedTuple):
    why: Why
    about: int | None = None

    def __str__(self) -> str:
        """With no name, for words that are stored or sent."""
        return self.text("one of the jobs" if self.why == Why.CYCLE else "one of the datasets")

    def text(self, subject: str) -> str:
        text = self.why.label.format(subject)
        return text[0].upper() + text[1:]


class Names:
    """Of these resources, those that the user may see, as a document in that project names them. One query."""

    def __init__(self, user: User, project_id: int | None, ids: Iterable[int | None]) -> None:
        found = Resource.objects.permitted(user).filter(pk__in=among(set(ids)))
        self._references = {
            pk: name if home == project_id else f"{project}/{name}"
            for pk, name, home, project in found.values_list("pk", "name", "project", "project__name")
        }

    def __contains__(self, pk: int | None) -> bool:
        return pk in self._references

    def __getitem__(self, pk: int) -> str:
        return self._references[pk]

    def of(self, ids: Iterable[int]) -> list[str]:
        return [self[pk] for pk in ids if pk in self]

    def explain(self, reason: Reason) -> str:
        name = self._references.get(reason.about or 0)
        return reason.text(f"`{name}`" if name else "something that you cannot see")
