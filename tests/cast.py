"""A project with one user in each role, and clients that act as them."""

import json

import pytest
from django.test import Client

from jobsite.core.access.models import ApiToken, Grant, Project, Role, User


class Api:
    """The REST API, in this process, as one user."""

    def __init__(self, user):
        self.client = Client(headers={"Authorization": f"Bearer {ApiToken.issue(user, 'tests')[1]}"})

    def call(self, method, path, body=None, **options):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        return self.client.generic(method, f"/api/v1{path}", data, "application/json", **options)

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def put(self, path, body=None, **options):
        return self.call("PUT", path, body, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def delete(self, path, **options):
        return self.call("DELETE", path, **options)


@pytest.fixture
def api():
    """`api(editor).put("/projects/sales/jobs/load", {...})`"""
    return Api


@pytest.fixture
def logged_in():
    """`logged_in(viewer).get("/projects/sales/jobs")`"""

    def log_in(user):
        client = Client()
        client.force_login(user)
        return client

    return log_in


@pytest.fixture
def project(db):
    return Project.objects.create(name="sales", display_name="Sales")


def member(project, role):
    user = User.objects.create(username=role.label.lower())
    Grant.objects.create(resource=project, user=user, role=role)
    return user


@pytest.fixture
def owner(project):
    return member(project, Role.OWNER)


@pytest.fixture
def editor(project):
    return member(project, Role.EDITOR)


@pytest.fixture
def operator(project):
    return member(project, Role.OPERATOR)


@pytest.fixture
def viewer(project):
    return member(project, Role.VIEWER)


@pytest.fixture
def outsider(db):
    return User.objects.create(username="outsider")


@pytest.fixture
def site_admin(db):
    return User.objects.create(username="site-admin", is_superuser=True, is_staff=True)
