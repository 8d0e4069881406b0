{% from 'faults/syntax/map.jinja' import settings %}
