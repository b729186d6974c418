from django.urls import path

from transformations.workbench import dataset_tabs, views

_SQL = "projects/<str:project>/sql"
_LIST = "projects/<str:project>/queries"
_ONE = f"{_LIST}/<str:name>"
_DATASET = "projects/<str:project>/datasets/<str:name>"

urlpatterns = [
    path(_SQL, views.sql_page, name="sql"),
    path(f"{_SQL}/answer", views.answer_panel, name="sql-answer"),
    path(f"{_SQL}/history", views.history_panel, name="sql-history"),
    path(_LIST, views.query_list, name="queries"),
    path(f"{_LIST}/_new", views.new_query, name="query-new"),
    path(f"{_LIST}/_pinned", views.pinned_panel, name="queries-pinned"),
    path(_ONE, views.query_page, name="savedquery"),
    path(f"{_ONE}/answer", views.pinned_answer, name="query-answer"),
    path(f"{_ONE}/edit", views.edit_query, name="query-edit"),
    path(f"{_ONE}/pin", views.pin_query, name="query-pin"),
    path(f"{_ONE}/audit", views.audit_page, name="query-audit"),
    path(f"{_ONE}/delete", views.delete_query, name="query-delete"),
    path(f"{_DATASET}/sql", dataset_tabs.sql_tab, name="dataset-sql"),
    path(f"{_DATASET}/profile", dataset_tabs.profile_tab, name="dataset-profile"),
    path(f"{_DATASET}/compare", dataset_tabs.compare_tab, name="dataset-compare"),
]
