"""The whole loop, on real Label Studio in Chromium. Screenshots go to results/screenshots."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from label_studio_browser import PASSWORD, Annotator
from label_studio_support import OWNER, SECOND, backend, write_scenes
from maincharacter import Profile, read_labels, read_people
from sample_photos import scene
from support import free_port, save_turned, wait_until

pytestmark = pytest.mark.xdist_group("label-studio")
SEED = 12  # orders the ten photos as: scene-1, scene-9, two blind ones, and the rest
PAPER = ("--method", "paper")


def test_from_a_folder_to_a_refitted_version(
    server, environment, browser, run, tmp_path, monkeypatch
):
    folder = tmp_path / "photos"
    folder.mkdir()
    for number in range(10):
        turn = 6 if number == 1 else 1
        save_turned(scene("one-lead"), folder / f"scene-{number}.jpg", turn, quality=85 + number)
    monkeypatch.setenv("MAINCHARACTER_BACKEND_PASSWORD", PASSWORD)
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    with backend(port, tmp_path / "backend.log", {}):
        status, out, err = run(
            *("label-studio", "setup", folder, "--title", "The <b>loop</b>", "--annotators", 2),
            *("--blind", 0.2, "--seed", SEED, "--backend", url, *PAPER),
        )
        assert status == 0, err
        project = int(out.split()[1].rstrip(":"))
        tasks = server.tasks(project)
        assert tasks[0]["data"]["photo"] == "scene-1.jpg"
        old_version = tasks[0]["predictions"][0]["model_version"]

        (webhook,) = server.call("GET", f"/api/webhooks/?project={project}")
        event = {"url": webhook["url"], "json": {"action": "ANNOTATION_CREATED"}}
        assert httpx.post(**event).status_code == 401
        assert httpx.post(**event, headers=webhook["headers"]).status_code == 200

        first = Annotator(browser, server, server.owner)
        first.open_stream(project)
        assert first.sees(tasks[0], 3) == ["side", "main", "side"]
        lead = first.regions[1]  # on the astronaut's face, though the file is stored sideways
        assert (lead["x"], lead["y"]) == pytest.approx((46, 36), abs=3)
        first.relabel(0, "1")
        first.page.keyboard.press("3")
        assert first.sees(tasks[0], 3) == ["main", "main", "side"]
        first.screenshot("rotated-relabelled")
        first.press()

        second = Annotator(browser, server, server.second)
        second.open_stream(project)
        assert second.sees(tasks[0], 3) == ["side", "main", "side"]
        second.press()
        second.page.close()

        first.sees(tasks[1], 3)
        first.press("skip-task")
        assert first.sees(tasks[2], 0) == []
        first.screenshot("blind")
        first.draw("1", (40, 26), (52, 46))
        assert first.sees(tasks[2], 1) == ["main"]
        first.press()
        first.sees(tasks[3], 0)

        labels = tmp_path / "labels.csv"
        status, out, err = run("label-studio", "pull", project, "--out", labels, "--json", *PAPER)
        assert status == 0, err
        pulled = json.loads(out)
        assert [list(row.values()) for row in pulled["work"]] == [
            [OWNER, "random blind", 1, 0, 0, 0, 0, 1, 0],
            [OWNER, "random pre-annotated", 1, 2, 1, 0, 0, 0, 0],
            [SECOND, "random pre-annotated", 1, 3, 0, 0, 0, 0, 0],
        ]
        assert pulled["left_out"]["skipped annotations"] == 1
        blind = pulled["routes"][0]
        assert (blind["route"], blind["accuracy"]["f1"]["value"]) == ("random blind", 1)
        assert read_labels(labels).reviews["clear"].to_list() == [True, None, None]
        # Three people, rated main/main, main/side and side/side.
        figures = json.loads(run("agreement", labels, "--json")[1])
        assert figures["krippendorff_alpha"] == pytest.approx(1 - (2 / 6) / (18 / 30))
        assert figures["pairs"][0]["cohen_kappa"] == pytest.approx((2 / 3 - 4 / 9) / (1 - 4 / 9))

        for task in tasks[5:]:  # in this study, it turns out, everyone is a main character
            for who in (server.owner, server.second):
                server.accept(task, who, everyone="main")
        (connection,) = server.call("GET", f"/api/ml?project={project}")
        server.call("POST", f"/api/ml/{connection['id']}/train")

        def active():
            return server.call("GET", f"/api/projects/{project}")["model_version"]

        wait_until(lambda: active() != old_version)
        new_version = active()

    with backend(port, tmp_path / "backend.log", {}):  # killed, and started again
        served = server.call("GET", f"/api/projects/{project}/next")
        assert (served["id"], served["predictions"]) == (tasks[3]["id"], [])  # blind still
        first.press("skip-task")
        assert first.sees(tasks[4], 3) == ["main", "main", "main"]
        first.screenshot("refitted")
        assert run("label-studio", "push", project, *PAPER)[0] == 0
        versions = [
            sorted(p["model_version"] for p in t["predictions"]) for t in server.tasks(project)
        ]
        both = sorted([old_version, new_version])
        assert versions == [both, both, [], [], *[both] * 6]

        first.page.goto(url)
        first.page.get_by_role("link", name="The <b>loop</b>").click()
        expect(first.page.locator("#active")).to_have_text(new_version)
        expect(first.page.get_by_text("5-fold cross-validation")).to_have_count(1)
        expect(first.page.locator("body")).to_contain_text("Krippendorff's alpha")
        first.screenshot("backend-page")
        first.page.set_viewport_size({"width": 390, "height": 800})
        assert first.page.evaluate("document.documentElement.scrollWidth") <= 390
        first.screenshot("backend-page-on-a-phone")
        with first.page.expect_download() as download:
            first.page.get_by_role("link", name=new_version).click()
        assert json.loads(download.value.path().read_text())["method"] == "paper"
    assert server.personal_token not in (tmp_path / "backend.log").read_text()
    assert server.legacy_token not in (tmp_path / "backend.log").read_text()


def test_a_team_with_drafts_waves_a_new_profile_and_a_codebook(
    server, environment, browser, setup, command, run, tmp_path
):
    study, codebook = tmp_path / "study", tmp_path / "codebook.csv"
    codebook.write_text(
        "variable,describes,values\nRank / <job>,person,officer; $5 civilian\nSky,photo,clear; grey"
    )
    write_scenes(study, "wave1/a.jpg")
    options = ("--annotators", 2, "--blind", 0, "--codebook", codebook, *PAPER)
    project, _ = setup(study / "wave1", *options)
    (one,) = server.tasks(project)

    def code(annotator, sky, **ranks):
        for index, rank in ranks.items():
            annotator.click(("left", "middle", "right").index(index))
            annotator.choose(rank)
        annotator.choose(sky)

    first = Annotator(browser, server, server.owner)
    instructions = first.open_stream(project)
    assert all(words in instructions for words in ("\n\n2. Draw", "Esc", "Backspace"))
    assert first.sees(one, 3) == ["side", "main", "side"]
    foot = first.photo()["y"] + first.photo()["height"]
    assert foot < first.page.get_by_label("skip-task").bounding_box()["y"] - 8
    first.relabel(0, "1")
    expect(first.page.get_by_text("Side, as ")).to_be_in_viewport(ratio=1)
    first.draw("2", (1, 70), (9, 90))  # which must leave the last box as it is
    wait_until(lambda: len(drafted(server, one, first)) == 4)

    # While that is a draft, everyone becomes main, and a second wave comes.
    Profile("paper", {"threshold": 0}).save(tmp_path / "everyone.json")
    command("push", project, "--profile", tmp_path / "everyone.json")
    write_scenes(study, "wave2/a.jpg")
    assert setup(study / "wave1", study / "wave2")[0] == project
    one, two = server.tasks(project)

    first.open_stream(project)
    assert first.sees(one, 4) == ["side", "main", "main", "side"]
    first.regions.pop(0)
    code(first, "grey", left="officer", middle="civilian")
    first.screenshot("codebook")
    first.press()
    assert first.sees(two, 3) == ["main"] * 3
    first.delete(0)
    first.relabel(2, "2")
    code(first, "clear", middle="officer")
    first.press()
    first.page.close()

    second = Annotator(browser, server, server.second)
    second.open_stream(project)
    assert second.sees(one, 3) == ["main"] * 3
    second.relabel(0, "2")
    second.relabel(2, "2")
    code(second, "clear", middle="civilian")
    second.press()
    second.sees(two, 3)
    second.delete(0)
    second.relabel(2, "2")
    code(second, "clear", middle="officer")
    second.press()
    second.page.close()

    pulled = json.loads(command("pull", project, "--json"))
    assert [list(row.values())[2:] for row in pulled["work"]] == [
        # photos, accepted, relabelled, moved, deleted, added, not comparable
        [2, 3, 2, 0, 1, 1, 0],
        [2, 2, 3, 0, 1, 0, 0],
    ]
    assert (pulled["disputed"], pulled["routes"][0]["ties"]) == (["wave1/a.jpg"], 1)
    against = {who: row["f1"]["value"] for who, row in pulled["routes"][0]["against"].items()}
    assert against == pytest.approx({OWNER: 6 / 9, SECOND: 4 / 8})
    alphas = {v["variable"]: (v["units"], v["alpha"]["value"]) for v in pulled["variables"]}
    assert alphas == {"Rank / <job>": (2, 1), "Sky": (2, 0)}

    tab = command("adjudicate", project).splitlines()[0].split()[-1]
    command("adjudicate", project)
    lead = Annotator(browser, server, server.owner)
    lead.page.goto(tab)
    lead.page.locator(".lsf-table-row").click()
    assert lead.sees(one, 4) == ["side", "main", "main", "side"]
    lead.click(1)
    expect(lead.page.get_by_text(f"main ({OWNER}); not main ({SECOND})")).to_be_visible()
    lead.choose("grey")
    lead.screenshot("adjudication")
    lead.press()

    table, labels, corrected = (tmp_path / f"{name}.csv" for name in ("table", "labels", "new"))
    run("detect", study, "--out", table, *PAPER)
    files = ("--table", table, "--out", labels, "--corrected", corrected)
    settled = json.loads(command("pull", project, *files, "--json"))
    assert settled["disputed"] == []
    assert (settled["work"], settled["variables"]) == (pulled["work"], pulled["variables"])
    rows = read_people(corrected).filter(role="main").sort("photo", "x1")
    assert rows.select("photo", "model_role", "Rank / <job>", "Sky").rows() == [
        ("wave1/a.jpg", "side", "officer", "grey"),
        ("wave1/a.jpg", "main", "$5 civilian", "grey"),
        ("wave2/a.jpg", "main", "officer", "clear"),
    ]
    run("correct", table, labels, "--codebook", codebook, "--out", tmp_path / "same.csv")
    assert (tmp_path / "same.csv").read_bytes() == corrected.read_bytes()


def drafted(server, task, annotator):
    annotator.page.wait_for_timeout(500)  # the page sends nothing while we block
    drafts = server.call("GET", f"/api/tasks/{task['id']}/drafts")
    return drafts[0]["result"] if drafts else []
