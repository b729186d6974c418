from django.urls import path

from jobsite.core.teams.views import grants, projects, secrets, tokens, users

urlpatterns = [
    path("account/tokens", tokens.token_list, name="tokens"),
    path("account/tokens/_new", tokens.new_token, name="token-new"),
    path("account/tokens/<int:token_id>/revoke", tokens.revoke_token, name="token-revoke"),
    path("users/<username>/tokens", tokens.token_list, name="user-tokens"),
    path("users/<username>/tokens/_new", tokens.new_token, name="user-token-new"),
    path("users/<username>/tokens/<int:token_id>/revoke", tokens.revoke_token, name="user-token-revoke"),
    path("users", users.user_list, name="users"),
    path("users/_new", users.edit_user, name="user-new"),
    path("users/<username>/edit", users.edit_user, name="user-edit"),
    path("users/<username>/activate", users.activate_user, name="user-activate"),
    *(
        path(f"users/<username>/{step}", users.see_off, {"step": step}, name=f"user-{step}")
        for step in users.PARTING_STEPS
    ),
    path("groups", users.group_list, name="groups"),
    path("groups/_new", users.edit_group, name="group-new"),
    path("groups/<name>/edit", users.edit_group, name="group-edit"),
    path("groups/<name>/delete", users.delete_group, name="group-delete"),
    path("", projects.project_list, name="home"),
    path("projects/_new", projects.new_project, name="project-new"),
    path("projects/<name>/settings", projects.project_settings, name="project-settings"),
    path("projects/<name>/delete", projects.delete_project, name="project-delete"),
    path("projects/<name>/members", grants.members, name="members"),
    path("share/<rid>", grants.share, name="share"),
    path("projects/<project>/secrets", secrets.secret_list, name="secrets"),
    path("projects/<project>/secrets/_new", secrets.edit_secret, name="secret-new"),
    path("projects/<project>/secrets/<name>/edit", secrets.edit_secret, name="secret-edit"),
    path("projects/<project>/secrets/<name>/delete", secrets.delete_secret, name="secret-delete"),
]
