from django.db import transaction
from django.db.models import F, QuerySet

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import delete_resource, load, load_for_put
from jobsite.core.documents import Description, DisplayName, Document, check_name
from transformations.datasets.models import Dataset, Transaction


class DatasetDocument(Document):
    read_only = Document.read_only | {"schema", "row_count", "size", "branch", "position", "written_at"}

    display_name: DisplayName = ""
    description: Description = ""


def datasets_of(user: User, project: Project) -> QuerySet[Dataset]:
    return Dataset.objects.permitted(user).filter(project=project).select_related("project").order_by("name")


def with_totals(datasets: QuerySet[Dataset]) -> QuerySet[Dataset]:
    return datasets.annotate(row_count=F("head__row_count"), size=F("head__size"), written_at=F("head__created_at"))


def history(dataset: Dataset, branch: str) -> QuerySet[Transaction]:
    found = dataset.transactions.filter(branch=branch).select_related("created_by")
    return found.defer("schema", "arrow_schema").order_by("-position")


@transaction.atomic
def put_dataset(user: User, project: str, name: str, document: DatasetDocument) -> Dataset:
    check_name(name)
    dataset = load_for_put(Dataset, user, project, name)
    dataset.display_name, dataset.description = document.display_name, document.description
    # Never `head`, which a run may have moved since.
    dataset.save(update_fields=["display_name", "description", "updated_at"] if dataset.pk else None)
    return dataset


def delete_dataset(user: User, project: str, name: str) -> None:
    delete_resource(user, load(Dataset, user, project, name, Role.EDITOR))
