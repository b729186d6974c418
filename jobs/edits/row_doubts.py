"""Why the difference between a branch's rows and main's may not be what promoting the branch would change."""

from collections.abc import Iterator

from jobs.definitions.models import Version
from jobs.definitions.wiring import wiring_of
from jobs.edits.branches import Promotion
from jobsite.core.documents import MAIN, same_json
from transformations.datasets.models import BY_PERIOD, Dataset, Holding, Transaction, WriteMode
from transformations.datasets.snapshots import holdings_of, newest, partitions_at
from transformations.files import store
from transformations.pipelines.macros import Values
from transformations.pipelines.partitions import Keys


def doubts_about(promotion: Promotion, dataset: Dataset) -> list[str]:
    """There are none if each side's current workflow has made its rows from the inputs that `main` has now."""
    branch = promotion.source.branch
    if not dataset.transactions.filter(branch=branch).exists():
        return []
    mine, theirs = ({_identity(each): each for each in holdings_of(dataset, side)} for side in (branch, MAIN))
    # What the branch has taken over from main cannot differ, whatever it was made from.
    own, mains = ([held[key] for key in held.keys() - other.keys()] for held, other in ((mine, theirs), (theirs, mine)))
    doubts = list(_of_side(branch, promotion.source, list(mine.values()), own))
    if not newest(dataset, MAIN):
        return doubts
    if mains or not theirs:
        doubts += _of_side(MAIN, promotion.target, mains, mains)
    wiring = wiring_of(promotion.source.workflow)
    follows_time = wiring.uses_logical_time or wiring.mentions_time
    by_period = follows_time or any(each.mode != WriteMode.SNAPSHOT for each in own + mains)
    if any(each.mode == WriteMode.APPEND for each in own):
        doubts.append(f"The job appends, so the runs on `{branch}` have added to the rows of `main`.")
    elif by_period and {each.key or each.period.key for each in own} != {each.key or each.period.key for each in mains}:
        doubts.append(f"The rows on `{branch}` and on `main` were not made for the same periods.")
    if promotion.is_behind:
        doubts.append("The branch lacks main's later changes, so its rows do too.")
    return doubts


def _identity(held: Holding) -> tuple[object, ...]:
    return held.mode, held.key, held.stamp, held.run_id


def _of_side(branch: str, version: Version, held: list[Holding], unshared: list[Holding]) -> Iterator[str]:
    rows = f"{'Some' if held[1:] else 'The'} rows on `{branch}`"
    logics = {each.made_from.get("logic") for each in held}
    if not (logics and all(logics)):
        yield f"It is not known what made the rows on `{branch}`."
    elif logics != {version.logic}:
        yield f"{rows} come from an earlier workflow than the one that is saved there."
    # A child has its item in place of that default.
    item = {version.item_param: None}
    if any(not same_json(each.made_from.get("params", {}) | item, version.workflow.params | item) for each in unshared):
        yield f"{rows} come from other parameters than the saved ones."
    # Each append or merge has read the inputs of its day, so only the last can be expected to be current.
    last = max((each.stamp for each in unshared), default=0)
    judged = [each for each in unshared if each.mode not in BY_PERIOD or each.stamp == last]
    yield from (f"{rows} {words}." for words in (*_other_inputs(branch, version, judged), *_new_files(version, judged)))


def _other_inputs(branch: str, version: Version, held: list[Holding]) -> Iterator[str]:
    """Than those of `main`, which the job reads once it is promoted."""
    reads = [read for each in held for read in each.made_from.get("reads", ())]
    for port in version.ports.filter(is_output=False).select_related("dataset").order_by("reference"):
        head = newest(port.dataset, MAIN)
        read = {(keys and Keys(*keys), stamp) for dataset, keys, stamp in reads if dataset == port.dataset_id}
        now = ((then, partitions_at(port.dataset, head, keys)[1] if keys else head and head.pk) for keys, then in read)
        if any(then != present for then, present in now):
            whose = "earlier" if newest(port.dataset, branch) == head else "the branch's own"
            yield f"come from {whose} rows of `{port.reference}`"


def _new_files(version: Version, held: list[Holding]) -> Iterator[str]:
    assert version.job.project is not None
    workflow = version.workflow
    starts = dict(Transaction.objects.filter(pk__in=[each.stamp for each in held]).values_list("pk", "started_at"))
    if not (workflow.stages and starts) or version.is_draft:
        return
    # Its patterns may name the period.
    last = max((each for each in held if each.stamp in starts), key=lambda each: each.stamp)
    values = Values(workflow.params, last.logical_time, timezone=last.moment.zone, period=last.period.key)
    for pattern in wiring_of(workflow, values).files_read:
        files = store.matching(version.job.project, pattern.name)
        if changed := next((file for file in files if file.updated_at > starts[last.stamp]), None):
            yield f"were made before the file `{changed.path}` last changed"
