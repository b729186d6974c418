from django.urls import path

from transformations.files import views

urlpatterns = [
    path("projects/<str:project>/files", views.file_list, name="files"),
    path("projects/<str:project>/files/_delete/<path:path>", views.delete_file, name="file-delete"),
]
