from jobsite.core.access.models.resources import Grant, PermittedQuerySet, Project, Resource, Role, Secret, Use
from jobsite.core.access.models.users import ApiToken, User

__all__ = ["ApiToken", "Grant", "PermittedQuerySet", "Project", "Resource", "Role", "Secret", "Use", "User"]
