from ninja import Router

from jobsite.site.overview import api as overview
from jobsite.site.search import api as search

router = Router()
router.add_router("", overview.router)
router.add_router("", search.router)
