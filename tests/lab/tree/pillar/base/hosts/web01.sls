{% load_yaml as settings %}
workers: 16
{% endload %}
app: {{ settings | json }}
