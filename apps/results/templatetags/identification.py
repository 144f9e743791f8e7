from django import template

from apps.results.identification.selectors import identification_of

register = template.Library()
register.simple_tag(identification_of, name="identification_of")
