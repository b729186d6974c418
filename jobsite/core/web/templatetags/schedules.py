from django import template

from jobsite.core.cron import describe

register = template.Library()
register.filter("in_words", describe)
