"""What annotators see: our labelling config, the instructions, and a codebook's questions."""

import re
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from maincharacter.base.columns import MAIN, SIDE
from maincharacter.formats.draw import COLOURS
from maincharacter.labels.base import CODE
from maincharacter.labels.variables import PERSON, Codebook, Variable
from maincharacter_labelstudio.client.config import Layout

# What stands between these two is the project's own: its settings and its variables.
START, END = "<!-- maincharacter", "<!-- end of maincharacter -->"
_PHOTO_HEIGHT = "calc(100vh - 170px)"  # what Label Studio's bars leave
_QUESTION = "font-size: 14px; font-weight: 600; margin: 12px 0 4px"
_HINT = "font-size: 13px; font-weight: 400; line-height: 1.35; margin: 4px 0"
# The questions stand beside the photo, so that it never moves when one appears. The style makes
# room for a box's sentence in place of its coordinates.
LABEL_CONFIG = f"""\
<View style="display: flex; gap: 16px; align-items: flex-start">
<Style>
  .lsf-choices {{ margin: 0 }} .lsf-choices .lsf-choice {{ line-height: 26px }}
  .lsf-region-editor {{ display: none }} .lsf-detailed-region__meta-text {{ word-break: normal !important }}
</Style>
<View style="flex: 0 0 220px; max-height: {_PHOTO_HEIGHT}; overflow-y: auto">
  <Header size="6" style="{_QUESTION}; margin-top: 0" value="Who is this photo about?" />
  <RectangleLabels name="role" toName="image" canRotate="false" strokeWidth="2" opacity="0.1">
    <Label value="main" hotkey="1" background="{COLOURS[MAIN]}" />
    <Label value="side" hotkey="2" background="{COLOURS[SIDE]}" />
  </RectangleLabels>
  <View visibleWhen="no-region-selected">
    <Header size="6" style="{_HINT}"
      value="Give every person a box on the head: press 1 or 2, then draw. Click a box to change it." />
  </View>
  <View visibleWhen="region-selected">
    <Header size="6" style="{_HINT}"
      value="1 or 2 relabels the selected box, and Backspace deletes it. Press Esc before you draw another." />
  </View>
  {START} -->{END}
  <Header size="6" style="{_QUESTION}" value="Is it clear who the main characters are?" />
  <Choices name="clarity" toName="image" showInline="true">
    <Choice value="clear" hotkey="3" hint="It is clear who the main characters are" />
    <Choice value="unclear" hotkey="4" hint="Others could well choose otherwise" />
  </Choices>
</View>
<View style="flex: 1; min-width: 0">
  <Image name="image" value="$image" zoomControl="true" maxWidth="100%" maxHeight="{_PHOTO_HEIGHT}" />
</View>
</View>"""  # noqa: E501
# Label Studio drops styles, and its own leave paragraphs and lists without margins or numbers.
INSTRUCTIONS = """\
<b>Main characters</b> are the people whom the photo is about: they stand out by size, place,
sharpness, contrast, colour or gaze. There may be several. Everyone else is a
<b>side character</b>.<br><br>
<b>1. Check the boxes.</b> They are a program's guess, and some photos have none. To relabel one,
click it and press <b>1</b> for main or <b>2</b> for side. To delete one, click it and press
<b>Backspace</b>.<br><br>
<b>2. Draw a box</b> on the head of each person who has none. First press <b>Esc</b>, so that no box
is selected. Then press <b>1</b> or <b>2</b>, and draw.<br><br>
<b>3. Answer the questions</b> beside the photo. Click each main character to see any that are about
them.<br><br>
<b>4. Submit</b>, also a photo with nobody in it. Skip only one that you cannot judge.<br><br>
Always start with <b>Label All Tasks</b>. A row of the table opens a colleague's review, and saving
there overwrites it."""


def questions(codebook: Codebook, layout: Layout) -> str:
    """A question for each variable, which must be answered. Those on people come first."""
    ordered = sorted(codebook, key=lambda variable: variable.describes != PERSON)
    return "".join(tostring(_question(variable, layout), "unicode") + "\n" for variable in ordered)


def tag_name(variable: Variable) -> str:
    """Label Studio splits names at some characters, so those are percent-encoded."""
    return CODE + re.sub(r"[^\w -]", lambda found: quote(found[0], safe=""), variable.name)


def _question(variable: Variable, layout: Layout) -> Element:
    view, subject, each = Element("View"), "this photo", {}
    if variable.describes == PERSON:
        only_main = {"whenLabelValue": layout.labels[MAIN]}
        view.attrib = {"visibleWhen": "region-selected", "whenTagName": layout.control} | only_main
        subject, each = "this main character", {"perRegion": "true"} | only_main
    SubElement(view, "Header", size="6", style=_QUESTION, value=_text(variable.name))
    if variable.meaning:
        SubElement(view, "Header", size="6", style=_HINT, value=_text(variable.meaning))
    choices = SubElement(
        view,
        "Choices",
        each,
        name=tag_name(variable),
        toName=layout.image,
        showInline="true",
        required="true",
        requiredMessage=f"Choose the {variable.name} of {subject}",
    )
    for value, meaning in variable.values.items():
        choice = SubElement(choices, "Choice", {"hint": meaning} if meaning else {})
        choice.attrib |= {"value": _text(value)} | ({"alias": value} if "$" in value else {})
    indent(view)
    return view


def _text(text: str) -> str:
    """The editor would take `$5` for the name of a task's field."""
    return text.replace("$", "\N{WORD JOINER}$\N{WORD JOINER}")
