import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import fiftyone.operators as foo
import pytest
from bson import ObjectId
from fiftyone.operators.delegated import DelegatedOperationService

from fiftyone_support import SHARES_MONGODB, fo, people_in, people_of
from maincharacter import Profile, rescore, write_people
from maincharacter.evaluation.text import Table
from maincharacter_fiftyone import PANEL, PLUGIN, operators
from maincharacter_fiftyone.actions.preview import MAX_PREVIEWED
from maincharacter_fiftyone.app import markdown

pytestmark = [SHARES_MONGODB, pytest.mark.usefixtures("linked")]


def execute(name, samples, delegated=False, selected=(), **params):
    context = {"view": samples.view(), "selected": list(selected), "params": params}
    return foo.execute_operator(f"{PLUGIN}/{name}", context, request_delegation=delegated)


def test_the_manifest_lists_every_operator():
    for operator in operators.all_operators():
        assert foo.operator_exists(f"{PLUGIN}/{operator().name}")


def test_a_selection_at_once_and_the_rest_delegated(unscored, people):
    chosen = unscored.values("id")[:2]
    execute("compute_main_characters", unscored, selected=chosen, view_target="SELECTED_SAMPLES")
    assert unscored.exists("characters").values("id") == chosen

    execute("compute_main_characters", unscored, delegated=True)
    assert len(unscored.exists("characters")) == 2
    service = DelegatedOperationService()
    service.execute_queued_operations(dataset_name=unscored.name)
    (operation,) = service.list_operations(dataset_name=unscored.name)
    assert (operation.run_state, operation.status.progress) == ("completed", 1)
    assert people_in(unscored) == people_of(people)


def test_a_large_dataset_is_previewed_in_part_and_applied_by_a_delegated_run(scored, people):
    stored = scored._sample_collection
    empty = stored.find_one({"characters_status": "nobody"})
    stored.insert_many(empty | {"_id": ObjectId()} for _ in range(MAX_PREVIEWED))
    state = {}

    def send(event, **params):
        params |= {"__method__": event, "panel_id": "panel", "panel_state": state}
        return str(execute(PANEL, scored, **params).executor.to_json())

    send("choose", path="top.tab", value="Tune")
    assert "spread over all 25,006" in send("slide", path="threshold", value=0)
    lenient = Profile().with_parameters(threshold=0)
    assert "prompt_user_for_operation" in send("apply")
    assert people_in(scored.limit(6)) == people_of(people)

    chosen = {"method": lenient.method, "parameters": dict(lenient.parameters)}
    execute("rescore_main_characters", scored, delegated=True, **chosen)
    DelegatedOperationService().execute_queued_operations(dataset_name=scored.name)
    assert stored.count_documents({"characters_record.profile": lenient.label}) == 25_006
    assert people_in(scored.limit(6)) == people_of(rescore(people, lenient))


def test_rescore_and_evaluate(labelled):
    execute("rescore_main_characters", labelled, method="largest")
    assert labelled.max("characters_main") == 1
    execute("evaluate_main_characters", labelled, gt_field="expert", eval_key="largest")
    assert labelled.list_evaluations() == ["largest"]
    with pytest.raises(Exception, match="Compute them first"):
        execute("rescore_main_characters", labelled, method="saliency")


def test_the_report_of_a_view(labelled, tmp_path):
    labelled.set_values("paper", ["<b>Times</b>", "Post"] * 3)
    out = tmp_path / "report.html"
    options = {"gt_field": "expert", "annotator_fields": ["student"], "group_by": ["paper"]}
    execute("report_main_characters", labelled.skip(1), out=str(out), **options)
    page = out.read_text()
    for part in ("one-lead.jpg", "Table I", "data:image/", "&lt;b&gt;Times"):
        assert part in page
    assert "admiral.jpg" not in page


def test_open_loads_a_table_and_continues_its_dataset(run, photos, people, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "opened by the command")
    write_people(people, tmp_path / "people.csv")
    shutil.copy(photos / "admiral.jpg", folder / "nobody.jpg")
    opening = ("fiftyone", "open", folder, "--no-app")

    assert "5 photos written" in run(*opening, "--table", tmp_path / "people.csv")[1]
    dataset = fo.load_dataset(folder.name)
    assert people_in(dataset) == people_of(people)
    assert "1 photos written, 5 done before" in run(*opening)[1]
    assert len(dataset) == 6

    status, _, error = run("fiftyone", "open", photos, "--name", folder.name, "--no-app")
    assert (status, "is not of this folder" in error) == (2, True)


def test_linking_needs_no_symlink_and_replaces_one(run, linked):
    shutil.rmtree(linked)
    linked.symlink_to(Path(operators.__file__).parent)
    assert run("fiftyone", "link")[0] == run("fiftyone", "link")[0] == 0
    assert not any(path.is_symlink() for path in (linked, *linked.iterdir()))
    assert (linked / "fiftyone.yml").is_file()


def test_a_download_without_the_package_says_so(linked, monkeypatch):
    monkeypatch.setitem(sys.modules, "maincharacter_fiftyone.operators", None)
    registered = []
    entry = runpy.run_path(str(linked / "plugin.py"))
    entry["register"](SimpleNamespace(register=registered.append))
    assert "is not installed" in str(registered[0]().resolve_input(None).to_json())


def test_names_stay_text_in_markdown():
    text = markdown.table(Table("", ["Photo"], [["a|b\n![x](y)<i>.jpg"]]))
    assert text.splitlines()[-1] == r"| a\|b \!\[x\]\(y\)\<i\>\.jpg |"
