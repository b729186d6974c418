import django_tables2 as tables

from jobsite.core.web.tables import ActionsColumn, Table, TimeColumn


def _cell(name: str, heading: str) -> tables.Column:
    return tables.TemplateColumn(
        template_name=f"core/audit_log/cells/{name}.html", verbose_name=heading, orderable=False
    )


class ObjectTable(Table):
    at = TimeColumn("When", orderable=False, attrs={"td": {"class": "text-nowrap"}})
    who = _cell("who", "Who")
    action = _cell("action", "Action")
    details = _cell("details", "Details")
    open = ActionsColumn("core/audit_log/cells/open.html")


class EntryTable(ObjectTable):
    object = _cell("object", "Object")

    class Meta:
        sequence = ("at", "who", "action", "object", "...")
