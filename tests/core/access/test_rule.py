"""The one access rule."""

import random
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group

from jobsite.core.access.models import Grant, Project, Resource, Role, Secret, User
from jobsite.core.access.resources import derive_name, load, load_by_rid, load_project, resolve, set_uses
from jobsite.core.documents import check_name
from jobsite.core.faults import Conflict, Forbidden, Invalid, NotFound
from transformations.files.models import ProjectFile


def reference_role(user, groups, resource, resources, grants):
    """The rule as the manual words it."""
    if not user.is_active:
        return None
    if user.is_superuser:
        return Role.OWNER
    held = [grant for grant in grants if grant.user == user or grant.group in groups]
    roles = [grant.role for grant in held if grant.resource_id in (resource.pk, resource.project_id)]
    inside = {other.pk for other in resources if other.project_id == resource.pk}
    if any(grant.resource_id in inside for grant in held):
        roles.append(Role.GUEST)
    return max(roles, default=None)


@pytest.mark.parametrize("seed", range(6))
def test_the_rule_agrees_with_a_plain_reference_on_random_sites(db, seed):
    rng = random.Random(seed)
    projects = [Project.objects.create(name=f"p{n}") for n in range(4)]
    resources = projects + [
        Secret.objects.create(project=rng.choice(projects), name=f"S{n}", value="x") for n in range(10)
    ]
    groups = [Group.objects.create(name=f"g{n}") for n in range(3)]
    users = [User.objects.create(username=f"u{n}", is_superuser=n < 2, is_active=n not in (1, 2)) for n in range(7)]
    grants = [
        Grant.objects.create(resource=resource, role=rng.randint(1, 4), **{type(holder)._meta.model_name: holder})
        for resource in resources
        for holder in users + groups
        if rng.random() < 0.15
    ]
    for user in users:
        user.groups.set(joined := rng.sample(groups, rng.randint(0, 2)))
        roles = {resource.pk: reference_role(user, joined, resource, resources, grants) for resource in resources}
        for role in Role:
            found = Resource.objects.permitted(user, role).filter(pk__in=roles)
            expected = {pk: held for pk, held in roles.items() if held is not None and held >= role}
            assert {row.pk: row.user_role or Role.GUEST for row in found} == expected
            assert found.count() == len(expected)


@pytest.mark.parametrize(("on_project", "on_object"), [(Role.VIEWER, Role.EDITOR), (Role.EDITOR, Role.VIEWER)])
def test_the_higher_of_two_roles_wins(project, secret, outsider, on_project, on_object):
    group = outsider.groups.create(name="team")
    Grant.objects.create(resource=project, group=group, role=on_project)
    Grant.objects.create(resource=secret, user=outsider, role=on_object)
    can = load(Secret, outsider, "sales", "SHARED").can
    assert (can.view, can.operate, can.edit, can.manage) == (True, True, True, False)


def test_what_is_invisible_looks_the_same_as_what_is_absent(api, secret, outsider):
    hidden = api(outsider).get("/projects/sales/secrets/SHARED")
    secret.delete()
    absent = api(outsider).get("/projects/sales/secrets/SHARED")
    assert (hidden.status_code, hidden.json()) == (404, absent.json())


def test_what_is_visible_but_not_allowed_is_forbidden(secret, editor):
    with pytest.raises(Forbidden, match="needs the owner role"):
        load(Secret, editor, "sales", "SHARED", Role.OWNER)


def test_a_guest_gets_the_projects_lists_and_counts_filtered_to_what_was_shared(api, logged_in, project, guest):
    Secret.objects.create(project=project, name="PRIVATE", value="x")
    listed = api(guest).get("/projects/sales/secrets").json()
    assert (listed["count"], [item["name"] for item in listed["items"]]) == (1, ["SHARED"])
    page = logged_in(guest).get("/projects/sales/secrets").text
    assert "of 1<" in page
    assert "PRIVATE" not in page


def test_a_guest_sees_the_project_but_holds_no_role_in_it(project, guest):
    assert not load_project(guest, "sales").can.view
    with pytest.raises(Forbidden):
        load_by_rid(guest, project.rid)


def test_a_guest_sees_no_row_that_merely_has_the_projects_number(project, guest):
    ProjectFile.objects.create(pk=project.pk, project=project, path="private.csv", size=0, version=uuid4())
    assert not ProjectFile.objects.permitted(guest, Role.GUEST).exists()


@pytest.mark.parametrize("rid", ["nonsense", "ri.a.main.b.00000000-0000-0000-0000-000000000000"])
def test_a_wrong_rid_is_not_found(site_admin, rid):
    with pytest.raises(NotFound):
        load_by_rid(site_admin, rid)


def test_a_hint_never_names_what_the_user_cannot_see(project, guest):
    Secret.objects.create(project=project, name="PAYROLL", value="x")
    with pytest.raises(Invalid) as refusal:
        resolve(Secret, guest, project, "PAYROL", Role.VIEWER, "secrets")
    assert "PAYROLL" not in str(refusal.value)


def test_naming_something_that_was_deleted_meanwhile_is_a_conflict(project, secret):
    Secret.objects.filter(pk=secret.pk).delete()
    with pytest.raises(Conflict):
        set_uses(project, [secret])


def test_derived_names_are_valid_and_keep_other_scripts_apart():
    typed = ["Flight Alerts", "売上", "在庫", "Q1 売上", "Q1 在庫", "_x", "!!!", "a" * 300]
    names = [derive_name(text) for text in typed]
    for name in names:
        check_name(name)
    assert names[0] == "flight-alerts"
    assert len(set(names)) == len(typed)
