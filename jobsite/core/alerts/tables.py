import django_filters
import django_tables2 as tables

from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.models import Delivery, Service
from jobsite.core.web.tables import ActionsColumn, Filters, NameColumn, NumberColumn, Table, TimeColumn


class ChannelTable(Table):
    name = NameColumn()
    service = tables.TemplateColumn(template_name="core/alerts/kind.html", verbose_name="Kind")
    health = tables.TemplateColumn(template_name="core/alerts/health.html", verbose_name="Status", orderable=False)
    last_delivered_at = TimeColumn("Last delivery")
    actions = ActionsColumn("core/alerts/row_actions.html")


class ChannelFilters(Filters):
    service = django_filters.ChoiceFilter(label="Kind", choices=Service.choices, empty_label="All kinds")


class DeliveryTable(Table):
    message = tables.TemplateColumn(template_name="core/alerts/delivery_title.html", orderable=False)
    status = tables.TemplateColumn(template_name="core/alerts/delivery_status.html", orderable=False)
    tries = NumberColumn(orderable=False)
    created_at = TimeColumn("Raised")


class DeliveryFilters(Filters):
    search_fields = ("subject__name",)

    event = django_filters.ChoiceFilter(choices=Event.choices, empty_label="All events")
    status = django_filters.ChoiceFilter(choices=Delivery.Status.choices, empty_label="All statuses")
