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
  {{ entry.name }}{{ "_text" if entry.levels else "" }} {{ "F16.0" if entry.type == "number" else entry.spss_format }}{{ "." if loop.last else "" }}
{% endfor %}
DATASET NAME {{ table }}.
{% for entry in entries %}
{% if entry.levels %}
RECODE {{ entry.name }}_text
{% for value in entry.levels %}
  ('{{ value }}'={{ loop.index }})
{% endfor %}
  INTO {{ entry.name }}.
VALUE LABELS {{ entry.name }}
{% for value in entry.levels %}
  {{ loop.index }} '{{ value }}'{{ "." if loop.last else "" }}
{% endfor %}
FORMATS {{ entry.name }} (F3.0).
VARIABLE LEVEL {{ entry.name }} (NOMINAL).
{% elif entry.type == "number" %}
FORMATS {{ entry.name }} ({{ entry.spss_format }}).
{% endif %}
{% if entry.spss_label %}
VARIABLE LABELS {{ entry.name }} '{{ entry.spss_label | replace("'", "''") }}'.
{% endif %}
{% endfor %}
EXECUTE.
{% for entry in entries if entry.levels %}
DELETE VARIABLES {{ entry.name }}_text.
{% endfor %}
RESTORE.
