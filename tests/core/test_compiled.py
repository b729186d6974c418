import pytest
from django.db.models import F

from jobsite.core.access.models import ApiToken, Project, Secret, User
from jobsite.core.compiled import Compiled


def fields_of(thing):
    return {field.attname: getattr(thing, field.attname) for field in thing._meta.concrete_fields}


@pytest.fixture
def secrets(db):
    project = Project.objects.create(name="north")
    return [Secret.objects.create(project=project, name=name, value=f"{name}!") for name in ("a", "50%s'", "c")]


def test_it_gives_the_objects_of_the_query_set_with_their_relations_and_annotations(secrets, django_assert_num_queries):
    @Compiled
    def named(name):
        return Secret.objects.filter(name=name).select_related("project").annotate(again=F("value"))

    for secret in secrets:
        with django_assert_num_queries(1):
            [found] = named(secret.name)
            assert (fields_of(found), fields_of(found.project)) == (fields_of(secret), fields_of(secret.project))
        assert found.again == found.value == f"{secret.name}!"
        assert not found._state.adding
    assert named("' OR true --") == []


def test_a_relation_may_be_absent(secrets):
    user = User.objects.create(username="shipper")
    ApiToken.issue(user, "any")
    ApiToken.issue(user, "limited", limit=secrets[0])
    tokens = Compiled(lambda pk: ApiToken.objects.filter(user=pk).select_related("limit__project").order_by("name"))
    assert [each.limit and each.limit.project.name for each in tokens(user.pk)] == [None, "north"]


def test_each_variant_is_written_once(secrets):
    written = []

    @Compiled
    def among(ids, *, order):
        written.append(order)
        return Secret.objects.filter(pk__in=ids.each).order_by(order)

    ids = [each.pk for each in secrets]
    assert among(ids, order="pk") == secrets
    assert among(ids[1:], order="-pk") == secrets[:0:-1]
    assert among([], order="pk") == []
    assert written == ["pk", "-pk"]
