from django.urls import path

from jobsite.site.manual import manual_page
from jobsite.site.overview.views import overview_page
from jobsite.site.search.views import search_results

urlpatterns = [
    path("projects/<project>", overview_page, name="project"),
    path("search", search_results, name="search"),
    path("manual/<path:page>", manual_page, name="manual"),
]
