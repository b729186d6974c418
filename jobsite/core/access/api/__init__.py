from ninja import Router

from jobsite.core.access.api import grants, projects, secrets, users

router = Router()
for module in (projects, grants, secrets, users):
    router.add_router("", module.router)
