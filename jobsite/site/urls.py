from django.urls import path

from jobsite.site.overview.views import overview_page

urlpatterns = [path("projects/<project>", overview_page, name="project")]
