from django.db import connection

from jobsite.core.access.models import Grant, Project, Role, User
from jobsite.core.access.resources import load
from jobsite.core.prepared import Prepared
from transformations.datasets.models import Dataset


def test_each_call_gives_new_objects_for_its_own_values(project, django_assert_num_queries):
    other = Project.objects.create(name="other")
    for home, name in ((project, "a"), (project, "b'%s"), (other, "a")):
        Dataset.objects.create(project=home, name=name)
    named = Prepared(
        lambda names, home: (
            Dataset.objects.filter(names.holds("name"), project__name=home).select_related("project").order_by("name")
        )
    )
    for _ in range(10):
        with django_assert_num_queries(2):
            both, one = named(["a", "b'%s"], "sales"), named(["a"], "other")
            assert [each.reference_from(None) for each in (*both, *one)] == ["sales/a", "sales/b'%s", "other/a"]
        both[0].name = "changed"
    assert named([], "sales") == []
    assert one[0].created_at == Dataset.objects.get(project=other).created_at
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE '%datasets_dataset%'")
        assert cursor.fetchone()[0]


def test_a_kept_statement_keeps_no_role(project, api):
    dataset, user = Dataset.objects.create(project=project, name="orders"), User.objects.create(username="guest")
    grant = Grant.objects.create(resource=dataset, user=user, role=Role.EDITOR)
    assert load(Dataset, user, "sales", "orders").user_role == Role.EDITOR
    grant.delete()
    client = api(user)
    for is_admin, status in ((False, 404), (True, 200), (False, 404)):
        User.objects.filter(pk=user.pk).update(is_superuser=is_admin)
        assert client.get("/projects/sales/datasets/orders").status_code == status
