"""Between a job's end and its commit: merging its outputs with what is there, and checking the result.

Both are for the datasets as they are now. If one changes before the commit, all is done again.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from jobs.execution.sandbox import Product, Sandbox
from jobs.runs.outcome import Checked, Outcome, Output
from jobs.runs.publication import basis_of
from jobs.runtime.run import describe
from jobsite.core.database import persevere
from jobsite.core.faults import Invalid, Refusal
from jobsite.core.launcher import Launch
from transformations.checks import in_words
from transformations.datasets import outside
from transformations.datasets.check_results import Source, examination_of
from transformations.datasets.models import Dataset, WriteMode
from transformations.datasets.snapshots import View, view_of


class Preparation:
    def __init__(self, sandbox: Sandbox, go_on: Callable[[], None], outcome: Outcome) -> None:
        self.sandbox, self.run, self.go_on, self.outcome = sandbox, sandbox.run, go_on, outcome
        self.staged = outcome.staged

    def prepare(self) -> None:
        """It sets the outcome's outputs, and the findings on them."""
        outcome = self.outcome
        outcome.outputs = self.staged
        outcome.checked = [each for each in outcome.checked if each.source != Source.DATASET or each.dataset.is_outside]
        for dataset in {output.dataset for output in self.staged}:
            persevere(partial(_reload_checks, dataset))
        if self.run.is_child or not any(output.needs_preparation for output in self.staged):
            return
        from transformations.datasets.examinations import Rows, examine
        from transformations.datasets.workshop import Workshop

        threads = max(self.run.resources["driver"]["cores"], 2)
        base = replace(self.sandbox.base_launch, cores=threads)
        shop = Workshop(self.sandbox.workspace.workshop, self._result_of, base, threads, self.go_on)
        outcome.outputs, rows = [], dict[int, Rows]()
        is_checked = any(output.dataset.is_checked for output in self.staged)
        for output in self.staged:
            basis = persevere(partial(basis_of, output.dataset, self.run.branch))
            view = persevere(partial(view_of, output.dataset, self.run.branch))
            output = self._merged(output, view, shop) if output.merge else output
            outcome.outputs.append(replace(output, basis=basis) if output.needs_preparation else output)
            if is_checked and output.staged:
                is_anew = output.mode == WriteMode.APPEND and output.starts_over
                # A parent may write many partitions.
                before = rows.get(output.dataset.pk)
                mode = WriteMode.SNAPSHOT if is_anew else output.mode
                rows[output.dataset.pk] = Rows.after(output.staged, view, mode, output.partition_key, before)
        for each in rows.values():
            if each.dataset.is_checked:
                self.sandbox.say(f"Checking `{each.dataset.name}`.")
                asked = examination_of(each.dataset, is_confirmed=self.run.confirmed)
                with self.sandbox.progress.step(f"Checking `{each.dataset.name}`"):
                    findings = examine(each, self.run.branch, asked, shop, rows)
                outcome.checked.append(Checked(each.dataset, Source.DATASET, findings))
        refuse_if_failed(outcome.checked, "so nothing was published")

    def _merged(self, output: Output, view: View, shop: Any) -> Output:
        from transformations.datasets.merging import merged_output

        if not (output.staged and output.merge):
            return output
        self.sandbox.say(f"Merging {output.staged.row_count:,} rows into `{output.dataset.name}`.")
        try:
            with self.sandbox.progress.step(f"Merging into `{output.dataset.name}`"):
                merged = merged_output(output.staged, view, output.merge, self.run.logical_time, shop)
        except Invalid as refusal:
            raise Invalid(f"The rows could not be merged into `{output.dataset.name}`. {refusal}") from None
        self.outcome.merged += filter(None, [merged])
        return replace(output, staged=merged)

    def _result_of(self, launch: Launch) -> Any:
        if not (ended := self.sandbox.launch_afterwards(launch)).ok:
            raise Invalid(f"The work on the outputs failed. {describe(ended)}")
        return ended.result


def _reload_checks(dataset: Dataset) -> None:
    """They may have changed while the job ran. If the dataset is gone, the commit says so."""
    with suppress(Dataset.DoesNotExist):
        dataset.refresh_from_db(fields=["checks", "fresh_within"])


def check_loads(sandbox: Sandbox, product: Product, outcome: Outcome) -> None:
    """Of the tables that code has written itself. One that fails a check starts nothing, but cannot be taken back."""
    outcome.checked += product.checked
    outcome.loads += product.checked_loads
    by_connection = defaultdict(list)
    for load in product.loads:
        by_connection[load.dataset.database_id].append(load)
    for loads in by_connection.values():
        asked = [(load.dataset, examination_of(load.dataset, is_confirmed=sandbox.run.confirmed)) for load in loads]
        try:
            with sandbox.progress.step("Checking the outside tables"):
                looks = outside.look_at(asked)
        except Refusal as refusal:
            if any(load.dataset.checks for load in loads):
                raise Invalid(f"The checks of the outside tables could not be asked. {refusal}") from None
            outcome.loads += loads
            continue
        for load, look in zip(loads, looks, strict=True):
            outside.note_columns(load.dataset, look.columns)
            outcome.checked.append(Checked(load.dataset, Source.DATASET, look.findings))
            outcome.loads += [load] * all(each.status != "failed" for each in look.findings)


def refuse_if_failed(checked: list[Checked], consequence: str) -> None:
    found = [(each.dataset, [one for one in each.findings if one.status == "failed"]) for each in checked]
    if failures := [f"`{dataset.table or dataset.name}`: {in_words(failed)}" for dataset, failed in found if failed]:
        raise Invalid(f"Checks failed, {consequence}. {'. '.join(failures)}.")
