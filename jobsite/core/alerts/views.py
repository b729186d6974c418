from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Project, Resource, Role
from jobsite.core.access.resources import derive_name, load, load_project
from jobsite.core.alerts import channels
from jobsite.core.alerts.documents import ChannelDocument
from jobsite.core.alerts.forms import ChannelForm
from jobsite.core.alerts.kinds import KINDS, email
from jobsite.core.alerts.models import Channel, Service, Tls
from jobsite.core.alerts.tables import ChannelFilters, ChannelTable, DeliveryFilters, DeliveryTable
from jobsite.core.web.http import Request, deleted, done
from jobsite.core.web.tables import PagedList

MAX_DEPENDANTS_SHOWN = 50


def channel_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    rows = PagedList(request, channels.channels_of(request.user, parent), ChannelTable, ChannelFilters)
    return rows.respond("core/alerts/list.html", {"project": parent})


def channel_page(request: Request, project: str, name: str) -> HttpResponse:
    channel = load(Channel, request.user, project, name)
    rows = PagedList(request, channels.deliveries_of(request.user, channel), DeliveryTable, DeliveryFilters, live=2)
    for delivery in rows.records:
        delivery.channel = channel
    dependants = Resource.objects.permitted(request.user).filter(uses__resource=channel).select_related("project")
    context = {
        "project": channel.project,
        "channel": channel,
        "encryption": email.encryption_of(channel) if channel.service == Service.EMAIL else "",
        "dependants": dependants.order_by("name")[:MAX_DEPENDANTS_SHOWN],
    }
    return rows.respond("core/alerts/channel.html", context)


def channel_health(request: Request, project: str, name: str) -> HttpResponse:
    return render(request, "core/alerts/health_facts.html", {"channel": load(Channel, request.user, project, name)})


def delivery_dialog(request: Request, project: str, name: str, delivery: UUID) -> HttpResponse:
    found = channels.deliveries_of(request.user, load(Channel, request.user, project, name))
    return render(request, "core/alerts/delivery.html", {"delivery": get_object_or_404(found, uuid=delivery)})


def new_channel(request: Request, project: str) -> HttpResponse:
    kind = request.GET.get("kind", "")
    return _form_page(
        request, load_project(request.user, project, Role.OWNER), kind if kind in KINDS else Service.EMAIL
    )


def edit_channel(request: Request, project: str, name: str) -> HttpResponse:
    channel = load(Channel, request.user, project, name, Role.OWNER)
    assert channel.project is not None
    return _form_page(request, channel.project, channel.service, channel)


def _form_page(request: Request, project: Project, kind: str, channel: Channel | None = None) -> HttpResponse:
    initial = channels.channel_document(channel) | {"display_name": str(channel)} if channel else {}
    initial["tls"] = initial.get("tls") or Tls.VERIFY
    form = ChannelForm.of(request, initial, editing=channel, kind=kind, channel=channel)
    if form.is_valid():
        with form.catching():
            name = channel.name if channel else derive_name(form.cleaned_data["display_name"])
            document = ChannelDocument.checked(form.document())
            saved = channels.put_channel(request.user, project.name, name, document, new=channel is None)
            return done(request, saved, f"Saved the channel `{name}`. Send a test to check it.")
    context = {
        "project": project,
        "channel": channel,
        "form": form,
        "kinds": Service.choices,
        "summary": KINDS[kind].summary,
        "cancel_url": channel.get_absolute_url() if channel else reverse("channels", args=[project.name]),
    }
    return render(request, "core/alerts/form.html", context)


@require_POST
def test_channel(request: Request, project: str, name: str) -> HttpResponse:
    channels.send_test(request.user, project, name)
    return done(
        request, reverse("channel", args=[project, name]), "A test is on its way. The history shows its result."
    )


@require_POST
def delete_channel(request: Request, project: str, name: str) -> HttpResponse:
    channels.delete_channel(request.user, project, name)
    return deleted(request, project, "channels", f"the channel `{name}`")
