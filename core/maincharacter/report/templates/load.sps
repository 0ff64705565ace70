* Encoding: UTF-8.
* Loads {{ table }}.csv. First put this file's folder on the next line.
CD '.'.
PRESERVE.
SET DECIMAL=DOT.

GET DATA /TYPE=TXT /FILE='{{ table }}.csv' /ENCODING='UTF8'
  /ARRANGEMENT=DELIMITED /FIRSTCASE=2 /DELCASE=LINE /DELIMITERS=',' /QUALIFIER='"'
  /VARIABLES=
{% for entry in entries %}
  {# A format with decimals would imply a decimal point in whole numbers, so FORMATS sets them. #}
  {{ entry.name }}{{ "_text" if entry.type == "category" else "" }} {{ "F16.0" if entry.type == "number" else entry.spss_format }}{{ "." if loop.last else "" }}
{% endfor %}
DATASET NAME {{ table }}.
{% for entry in entries %}
{% if entry.type == "category" %}
RECODE {{ entry.name }}_text
{% for value in entry['values'] %}
  ('{{ value }}'={{ loop.index }})
{% endfor %}
  INTO {{ entry.name }}.
VALUE LABELS {{ entry.name }}{% for value in entry['values'] %} {{ loop.index }} '{{ value }}'{% endfor %}.
FORMATS {{ entry.name }} (F2.0).
VARIABLE LEVEL {{ entry.name }} (NOMINAL).
{% elif entry.type == "number" %}
FORMATS {{ entry.name }} ({{ entry.spss_format }}).
{% endif %}
{# The names of groupings are the user's text, which stays out of scripts. #}
{% if not entry.name.startswith("by_") %}
VARIABLE LABELS {{ entry.name }} '{{ entry.meaning[:180] | replace("'", "''") }}'.
{% endif %}
{% endfor %}
EXECUTE.
{% for entry in entries if entry.type == "category" %}
DELETE VARIABLES {{ entry.name }}_text.
{% endfor %}
RESTORE.
