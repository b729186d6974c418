import django_tables2 as tables

from jobsite.core.web.tables import IdColumn, Table, TimeColumn


def _cell(name: str, heading: str) -> tables.Column:
    return tables.TemplateColumn(template_name=f"jobs/backfills/{name}.html", verbose_name=heading)


class BackfillTable(Table):
    id = IdColumn("Backfill")
    status = _cell("status", "Status")
    times = _cell("times", "Logical times")
    bar = _cell("bar", "Progress")
    created_by = tables.Column("Started by")
    created_at = TimeColumn("Started")

    class Meta:
        orderable = False
