import uuid
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

from django.apps import apps
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Func, Q, Value
from django.db.models.expressions import RawSQL
from django.urls import reverse

from jobsite.core.access.encryption import EncryptedField
from jobsite.core.access.models.users import User
from jobsite.core.faults import Invalid

M = TypeVar("M", bound=models.Model)


class Role(models.IntegerChoices):
    """Each role may do all that the ones before it may."""

    # Never granted: it is what a grant on one object gives on the project around it, which opens the project's lists.
    GUEST = 0
    VIEWER = 1
    OPERATOR = 2
    EDITOR = 3
    OWNER = 4

    @property
    def word(self) -> str:
        """As documents spell it."""
        return self.name.lower()


@dataclass(frozen=True)
class Abilities:
    """For templates: `{% if job.can.edit %}`."""

    view: bool
    operate: bool
    edit: bool
    manage: bool


class PermittedQuerySet(models.QuerySet[M]):
    """For resources, and for rows that belong to one; a model's `access_paths` lead to its resource and its project."""

    def permitted(self, user: User, role: Role = Role.VIEWER) -> Self:
        """The one access rule: rows on which the user holds at least this role. Resources get `user_role` set."""
        is_resource = issubclass(self.model, Resource)
        if user.is_superuser and user.is_active:
            return self.annotate(user_role=Value(Role.OWNER.value)) if is_resource else self.all()
        held = _grants_of(user)
        enough = RawSQL(f"SELECT held.resource_id FROM {held} AND held.role >= %s", [role.value])
        resource_path, project_path = self.model.access_paths  # type: ignore[attr-defined]
        allowed = Q(**{f"{resource_path}__in": enough}) | Q(**{f"{project_path}__in": enough})
        if not is_resource:
            return self.filter(allowed)
        if role == Role.GUEST:
            around = f"SELECT inside.project_id FROM access_resource inside, {held} AND held.resource_id = inside.id"
            allowed |= Q(pk__in=RawSQL(around, []))
        best = f"(SELECT max(held.role) FROM {held} AND held.resource_id IN (%(expressions)s))"
        user_role = Func("pk", "project", template=best, output_field=models.IntegerField())
        return self.filter(allowed).annotate(user_role=user_role)


def _grants_of(user: User) -> str:
    """SQL to follow FROM, and to be followed by AND. The ORM would take milliseconds to write it, for each query."""
    if not user.is_active:
        return "access_grant held WHERE false"
    # With an array, unlike with IN, both sides of the OR are looked up in an index.
    groups = f"ARRAY(SELECT group_id FROM access_user_groups WHERE user_id = {user.pk:d})"
    return f"access_grant held WHERE (held.user_id = {user.pk:d} OR held.group_id = ANY({groups}))"


class Resource(models.Model):
    """The one row behind every shareable object. Each kind is a subclass, whose model name is its `kind`."""

    access_paths: ClassVar[tuple[str, str]] = ("pk", "project")
    rid_service: ClassVar[str] = "jobsite"
    user_role: int | None = None

    uuid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    kind = models.CharField(max_length=32, editable=False)
    project = models.ForeignKey("Project", models.PROTECT, null=True, blank=True, related_name="resources")
    name = models.CharField(max_length=64)
    display_name = models.CharField(max_length=200, blank=True)
    description = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    objects: ClassVar[PermittedQuerySet[Self]] = PermittedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "kind", "name"], name="name_unique_in_project"),
            models.UniqueConstraint(fields=["kind", "name"], condition=Q(project=None), name="name_unique_on_site"),
        ]

    def __str__(self) -> str:
        return self.display_name or self.name

    def save(self, **kwargs: Any) -> None:
        self.kind = self.kind or str(self._meta.model_name)
        super().save(**kwargs)

    def get_absolute_url(self) -> str:
        """Each kind names its page's URL after itself."""
        return reverse(self.kind, args=[self.project.name, self.name] if self.project else [self.name])

    @property
    def page_url(self) -> str:
        """Its kind's address, also for a row that was loaded as a plain resource."""
        return self.kind_model.get_absolute_url(self)

    @property
    def kind_model(self) -> type["Resource"]:
        return next(
            model for model in apps.get_models() if issubclass(model, Resource) and model._meta.model_name == self.kind
        )

    @property
    def kind_label(self) -> str:
        return str(self.kind_model._meta.verbose_name)

    @property
    def rid(self) -> str:
        model = self.kind_model if type(self) is Resource else type(self)
        return f"ri.{model.rid_service}.main.{self.kind}.{self.uuid}"

    @property
    def can(self) -> Abilities:
        """What the user for whom `permitted` loaded this row may do with it."""
        role = self.user_role or Role.GUEST
        return Abilities(role >= Role.VIEWER, role >= Role.OPERATOR, role >= Role.EDITOR, role >= Role.OWNER)

    def timetable(self) -> list[tuple[str, str]]:
        """The cron expressions by which it starts, each with its time zone."""
        return []

    def reference_from(self, project_id: int | None) -> str:
        """How a document in that project names this resource."""
        return f"{self.project.name}/{self.name}" if self.project and self.project_id != project_id else self.name


class Project(Resource):
    """Its members are those who hold a grant on the project itself."""

    rid_service = "projects"

    # Named, because the default reverse name would hide `Resource.project`.
    resource = models.OneToOneField(Resource, models.CASCADE, parent_link=True, primary_key=True, related_name="+")

    def get_absolute_url(self) -> str:
        # The overview belongs to the top layer; every other page of the project lies below it.
        return f"/projects/{self.name}"

    @classmethod
    def visible_to(cls, user: User) -> PermittedQuerySet[Self]:
        """Those of which the user is a member or a guest."""
        return cls.objects.permitted(user, Role.GUEST).order_by("name")


class Grant(models.Model):
    resource = models.ForeignKey(Resource, models.CASCADE, related_name="grants")
    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="grants")
    group = models.ForeignKey(Group, models.CASCADE, null=True, blank=True, related_name="grants")
    role = models.PositiveSmallIntegerField(choices=Role.choices[1:])

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["resource", "user"], name="one_role_per_user"),
            models.UniqueConstraint(fields=["resource", "group"], name="one_role_per_group"),
            models.CheckConstraint(condition=Q(user=None) ^ Q(group=None), name="grant_to_user_or_group"),
        ]

    def __str__(self) -> str:
        return f"{self.holder}: {self.get_role_display()} of {self.resource}"

    @property
    def holder(self) -> User | Group:
        holder = self.user or self.group
        assert holder is not None
        return holder


class Use(models.Model):
    """One resource names another, which therefore cannot be deleted."""

    dependant = models.ForeignKey(Resource, models.CASCADE, related_name="uses")
    resource = models.ForeignKey(Resource, models.RESTRICT, related_name="used_by")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dependant", "resource"], name="one_use_per_pair")]

    def __str__(self) -> str:
        return f"{self.dependant} uses {self.resource}"


class Secret(Resource):
    rid_service = "secrets"

    value = EncryptedField()
    development_value = EncryptedField(null=True)
    same_in_development = models.BooleanField(default=False)

    def get_absolute_url(self) -> str:
        assert self.project is not None
        return reverse("secrets", args=[self.project.name])

    def value_for(self, *, production: bool) -> str:
        if production or self.same_in_development:
            if not self.value:
                raise Invalid(f"The secret `{self.name}` has no value yet.", hint="An owner of the project can set it.")
            return self.value
        if self.development_value is None:
            raise Invalid(
                f"The secret `{self.name}` has no development value.",
                hint="An owner of the project can give it one, or set it to be the same as in production.",
            )
        return self.development_value
