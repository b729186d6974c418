from django.urls import path

from transformations.datasets import views

_LIST = "projects/<str:project>/datasets"
_ONE = f"{_LIST}/<str:name>"

urlpatterns = [
    path(_LIST, views.dataset_list, name="datasets"),
    path(f"{_LIST}/_new", views.new_table, name="table-new"),
    path(_ONE, views.dataset_page, name="dataset"),
    path(f"{_ONE}/schema", views.schema_page, name="dataset-schema"),
    path(f"{_ONE}/periods", views.periods_page, name="dataset-periods"),
    path(f"{_ONE}/transactions", views.transactions_page, name="dataset-transactions"),
    path(f"{_ONE}/transactions/<int:position>/rollback", views.roll_back, name="dataset-rollback"),
    path(f"{_ONE}/checks", views.checks_page, name="dataset-checks"),
    path(f"{_ONE}/checks/edit", views.edit_checks, name="dataset-checks-edit"),
    path(f"{_ONE}/audit", views.audit_page, name="dataset-audit"),
    path(f"{_ONE}/edit", views.edit_dataset, name="dataset-edit"),
    path(f"{_ONE}/delete", views.delete_dataset, name="dataset-delete"),
]
