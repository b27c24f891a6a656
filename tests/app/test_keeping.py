"""No work is lost, and nobody else can see it."""

import http.client
import json
import os
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from support.app import SIMPLE, expect
from support.saved_models import FOLDER, panel

import geovary as gv


def held_worker(server):
    """The app's worker, suspended, so that its task lasts as long as the test needs."""
    children = psutil.Process(server.process.pid).children()
    (worker,) = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
    worker.suspend()
    return worker


def test_work_outlasts_a_reload_back_a_dropped_connection_and_a_restart(user, server):
    page = user.page
    user.prepare()
    user.choose_model()
    page.go_back()
    page.wait_for_selector("#join-screen")
    page.go_forward()
    user.click("#fit")
    page.reload()
    user.go("results")
    expect(page.frame_locator("#report").locator("code").first).to_have_text(SIMPLE)

    user.go("model")
    page.context.set_offline(True)
    expect(page.locator("#stopped")).to_be_visible()
    user.control("The slope of x").select_option("space")
    page.context.set_offline(False)
    expect(page.locator("#formula")).to_contain_text("space(1 + x)")
    expect(page.locator("#stopped")).to_be_hidden()

    held_worker(server)
    user.click("#more summary")
    user.select("Method", "mcmc")
    user.type("Name of this fit", "slow")
    user.click("#fit")
    page.goto(f"{server.address}results")
    assert "Working on “slow”" in user.text("#status") and "have changed" in user.text("#stale")
    with server.killed():
        expect(page.locator("#stopped")).to_contain_text("geovary has stopped")
    if not page.url.startswith(server.address):  # another program took the port meanwhile
        page.goto(f"{server.address}results")
    expect(page.locator("#status")).to_contain_text("“slow” was cut short")
    assert user.options("Fit") == ["1"] and page.locator("#stopped").is_hidden()
    user.go("model")
    assert "space(1 + x)" in user.text("#formula") and "not ready" not in user.text()

    user.click("#fit")
    worker = held_worker(server)
    user.click("#cancel")
    assert "was cancelled" in user.text("#status") and not worker.is_running()


ORPHANED = """
import os, time
from geovary.app.worker import Worker
from support.jobs import chatter

worker = Worker()
worker._pipe.send((chatter, None))
worker._pipe.recv()
worker._pipe.close()
time.sleep(0.5)
os._exit(0)
"""


def test_a_worker_whose_app_has_gone_ends_without_a_word():
    ended = subprocess.run(
        [sys.executable, "-c", ORPHANED], cwd=Path(__file__).parents[1], capture_output=True, timeout=120
    )
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_the_demo_asks_before_it_replaces_files_and_leaves_no_old_name(user):
    user.load_table(panel())
    user.click("#demo")
    user.press("No, keep it")
    assert "panel.csv" in user.text()
    user.click("#demo")
    user.agree()
    assert "homicides.csv" in user.text() and "panel.csv" not in user.text()
    user.go("model")
    assert user.text("#formula") == "homicides ~ offset(log(person_years)) + vary(deprivation + police)"
    assert "not ready" not in user.text()


def test_a_project_is_saved_cleared_and_opened_and_so_is_a_model(user, server):
    user.prepare()
    user.choose_model()
    user.go("project")
    user.load("model", "panel.csv")
    expect(user.page.locator("#opening .problem")).to_contain_text("not a geovary model")
    model = FOLDER / "v1_areas_reml.geovary"
    user.load("model", model)
    user.await_fit()
    user.go("project")
    assert user.text("#folder") == str(server.folder / "project")
    project = user.download("Save the project")
    user.click("#clear")
    user.agree()
    left = {path.name for path in server.folder.rglob("*") if path.is_file()}
    assert (
        left == {"geovary-app.json", "project.json"}
        and "cases" not in (server.folder / "project/project.json").read_text()
    )

    with user.page.expect_response("**/do/project"):
        user.load("project", project)
    user.go("model")
    assert user.text("#formula") == SIMPLE and "not ready" not in user.text()
    user.go("results")
    again = user.download("Model")
    assert again.name == "v1_areas_reml-model.geovary"
    assert gv.load(again).fixed().round(8).equals(gv.load(model).fixed().round(8))


def test_a_damaged_project_or_one_that_names_outside_files_is_refused(user):
    user.load_table(panel())
    user.go("project")
    with zipfile.ZipFile("outside.zip", "w") as archive:
        state = {"format": "geovary project 1", "uploads": {"table": ["../../../panel.csv"]}}
        archive.writestr("project.json", json.dumps(state))
    for name in "panel.csv", "outside.zip":
        user.load("project", name)
        user.agree()
        assert f"'{name}' could not be opened as a project" in user.text("#refusal")
    user.go("data")
    assert "panel.csv: 104 rows" in user.text()


def test_the_folder_is_private_and_serves_one_app_at_a_time(server, tmp_path):
    assert os.name == "nt" or server.folder.stat().st_mode & 0o077 == 0
    (tmp_path / "thesis.txt").write_text("mine")
    for folder, reason in (server.folder, server.address), (tmp_path, "holds other files"):
        ended = subprocess.run([*server.command[:-1], folder], capture_output=True, text=True, timeout=120)
        assert ended.returncode == 1 and reason in ended.stderr


def test_only_this_computer_the_apps_own_page_and_its_key_are_answered(server):
    own = urlsplit(server.address)
    connections = psutil.Process(server.process.pid).net_connections()
    assert [c.laddr for c in connections if c.status == psutil.CONN_LISTEN] == [("127.0.0.1", own.port)]

    def status(method, path, **headers):
        connection = http.client.HTTPConnection(own.netloc)
        connection.request(method, path, headers=headers)
        try:
            return connection.getresponse().status
        finally:
            connection.close()

    assert status("GET", f"{own.path}project.zip") == 200
    assert {status("GET", path) for path in ("/project.zip", "/guess/project.zip")} == {404}
    assert status("GET", f"{own.path}data", Host=f"other.example:{own.port}") == 403
    origins = f"http://{own.netloc}", "http://other.example", "null"
    assert [status("POST", f"{own.path}do/cancel", Origin=origin) for origin in origins] == [204, 403, 403]


def test_an_upload_that_breaks_off_changes_nothing(user, server):
    user.load_table(panel())
    own = urlsplit(server.address)
    start = '--edge\r\nContent-Disposition: form-data; name="files"; filename="half.csv"\r\n\r\nid,cases'
    headers = (
        f"Host: {own.netloc}\r\nContent-Type: multipart/form-data; boundary=edge\r\nContent-Length: 9999"
    )
    with socket.create_connection((own.hostname, own.port)) as connection:
        connection.sendall(f"POST {own.path}do/table HTTP/1.1\r\n{headers}\r\n\r\n{start}".encode())
    user.page.reload()
    assert "panel.csv: 104 rows" in user.text()
    server.require_no_fault()
