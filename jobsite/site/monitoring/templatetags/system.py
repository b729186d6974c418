from django import template

from jobsite.site.monitoring.troubles import troubles_for

register = template.Library()
register.simple_tag(troubles_for)
