from ninja import Router

from jobsite.core.teams.api import grants, projects, secrets, tokens, users

router = Router()
for module in (projects, grants, secrets, users, tokens):
    router.add_router("", module.router)
