from ninja import Router

from jobsite.site.overview import api as overview

router = Router()
router.add_router("", overview.router)
