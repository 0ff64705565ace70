name: "@maincharacter/maincharacter"
type: plugin
description: Find the main characters in photographs; then browse, search, correct and evaluate them
license: Apache-2.0
py_entry: plugin.py
fiftyone:
  version: ">=1.22.1,<1.23"
panels:
  - main_characters
operators:
  - compute_main_characters
  - rescore_main_characters
  - evaluate_main_characters
  - report_main_characters
  - import_labels
  - follow_main_characters
  - embed_main_characters
  - add_codebook
  - code_main_characters
  - send_to_label_studio
  - load_from_label_studio
secrets:
  - LABEL_STUDIO_URL
  - LABEL_STUDIO_API_KEY
