"""What users do with datasets, from a page or the API."""

from typing import Literal

from django.db import transaction
from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import delete_resource, load, load_for_put, save_changes
from jobsite.core.audit import recording as audit
from jobsite.core.documents import Description, DisplayName, Document, check_name
from jobsite.core.faults import Conflict
from jobsite.core.web import responses
from transformations.datasets.models import Dataset, Transaction
from transformations.datasets.reading import View, newest

Format = Literal["csv", "parquet"]


class DatasetDocument(Document):
    read_only = Document.read_only | {"schema", "row_count", "size", "branch", "transaction", "written_at"}

    display_name: DisplayName = ""
    description: Description = ""


def datasets_of(user: User, project: Project) -> QuerySet[Dataset]:
    datasets = Dataset.objects.permitted(user).filter(project=project)
    return datasets.select_related("project", "head").defer("head__arrow_schema").order_by("name")


def history_of(dataset: Dataset, branch: str) -> QuerySet[Transaction]:
    """Newest first. A branch with no transaction shows main's."""
    head = newest(dataset, branch)
    history = dataset.transactions.filter(branch=head.branch if head else branch)
    return history.select_related("created_by").defer("schema", "arrow_schema").order_by("-position")


@transaction.atomic
def put_dataset(user: User, project: str, name: str, document: DatasetDocument) -> Dataset:
    check_name(name)
    dataset = load_for_put(Dataset, user, project, name)
    if dataset.pk:
        # A save writes `head` too, so it must not cross a commit.
        dataset.lock()
        dataset.refresh_from_db(fields=["head"])
    before = audit.snapshot(dataset)
    save_changes(dataset, document.model_dump())
    audit.saved(user, dataset, before)
    return dataset


def delete_dataset(user: User, project: str, name: str) -> None:
    delete_resource(user, load(Dataset, user, project, name, Role.EDITOR))


def require_columns(dataset: Dataset, view: View) -> None:
    if not view.schema:
        raise Conflict(f"Nothing has been written to `{dataset.name}` yet.", hint="Run the job that produces it.")


def download(dataset: Dataset, view: View, format: Format) -> StreamingHttpResponse:
    from transformations.datasets import contents, downloads

    require_columns(dataset, view)
    encode, content_type = downloads.FORMATS[format]
    chunks = encode(contents.schema_of(view), contents.batches(view))
    return responses.download(chunks, f"{dataset.name}.{format}", content_type)
