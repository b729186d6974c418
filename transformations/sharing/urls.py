from django.urls import include, path, re_path

from transformations.sharing import protocol, views

_SHARE = "shares/<str:share>"
_TABLE = f"{_SHARE}/schemas/<str:schema>/tables/<str:table>"
_CONNECT = "projects/<str:project>/datasets/<str:name>/connect"

_calls = [
    path("shares", protocol.list_shares),
    path(_SHARE, protocol.get_share),
    path(f"{_SHARE}/schemas", protocol.list_schemas),
    path(f"{_SHARE}/schemas/<str:schema>/tables", protocol.list_tables),
    path(f"{_SHARE}/all-tables", protocol.list_tables),
    path(_TABLE, protocol.table_version),
    path(f"{_TABLE}/version", protocol.table_version),
    path(f"{_TABLE}/metadata", protocol.table_metadata),
    path(f"{_TABLE}/query", protocol.query_table),
    path(f"{_TABLE}/changes", protocol.table_changes),
    path("files/<str:signed>.parquet", protocol.file, name="file"),
    re_path("", protocol.unknown_call),
]
urlpatterns = [
    path(_CONNECT, views.connect_page, name="dataset-connect"),
    path("profile-file", views.profile_file, name="profile-file"),
    path("sharing/", include((_calls, "sharing"))),
]
