from django import template

from jobsite.site.system.troubles import troubles_for

register = template.Library()
register.simple_tag(troubles_for)
