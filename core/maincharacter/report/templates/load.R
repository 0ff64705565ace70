# Loads the data frames `photos`, `characters` and `estimates`: source("load.R", chdir = TRUE)
# codebook.csv describes each variable, and so does its "label" attribute.

read_export <- function(file, classes) {
  read.csv(file, header = FALSE, skip = 1, col.names = names(classes), colClasses = classes,
           na.strings = "", encoding = "UTF-8")
}
{% for table, entries in tables.items() %}

{{ table }} <- read_export("{{ table }}.csv", c(
{% for entry in entries %}
  {{ entry.name }} = "{{ {'number': 'numeric', 'whole number': 'integer'}.get(entry.type, 'character') }}"{{ "" if loop.last else "," }}
{% endfor %}
))
{% for entry in entries if entry.levels %}
{{ table }}${{ entry.name }} <- factor({{ table }}${{ entry.name }}, c("{{ entry.levels | join('", "') }}"))
{% endfor %}
{% endfor %}

codebook <- read_export("codebook.csv", c(table = "character", variable = "character",
                        type = "character", meaning = "character", values = "character"))
{% for table in tables %}
for (row in which(codebook$table == "{{ table }}")) {
  attr({{ table }}[[codebook$variable[row]]], "label") <- codebook$meaning[row]
}
{% endfor %}
rm(row, read_export)
