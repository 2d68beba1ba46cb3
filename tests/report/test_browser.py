"""The page in headless Chromium, driven over a pipe by the DevTools protocol."""

import base64
import json
import re
import shutil
import subprocess

import pytest

from riskstudy.report.page import _environment
from riskstudy.report.write import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


class Browser:
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *FLAGS]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.events, self.session, self._unread = [], {}, b""
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium has stopped"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        self.events.append(message := json.loads(text))
        return message

    def call(self, method, **params):
        self.process.stdin.write(json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode())
        self.process.stdin.write(b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self._receive()):
            pass
        return message["result"]

    def open(self, path, width=1200, scripts=True, scheme="light"):
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.call(
            "Emulation.setEmulatedMedia", media="screen", features=[{"name": "prefers-color-scheme", "value": scheme}]
        )
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self._receive()

    def heard(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def each(self, selector, expression):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(x => {expression})")

    def press(self, key, code, text=""):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, text=text)

    def close(self):
        self.session = {}
        self.call("Browser.close")
        self.process.communicate(timeout=30)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    yield (running := Browser(tmp_path_factory.mktemp("profile")))
    running.close()


@pytest.fixture(scope="module")
def page(study, tmp_path_factory):
    write_report(study("labels", figures=["risk", "ratio", "difference"]), folder := tmp_path_factory.mktemp("report"))
    return folder / "report.html"


def test_it_loads_with_no_error_and_no_request_and_labels_stay_text(browser, page, labels):
    browser.open(page)
    assert browser.heard("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded") == []
    addresses = {sent["request"]["url"] for sent in browser.heard("Network.requestWillBeSent")}
    assert {address for address in addresses if not address.startswith("data:")} == {page.as_uri()}
    assert browser.each("img", "x.naturalWidth > 0") == [True] * 3
    assert browser.each("h2", "x.textContent") == ["Findings", "Figures", "Tables", "Failures", "Methods"]
    assert (
        browser.value("document.title") == browser.each("h1", "x.textContent")[0] == "<script>alert(1)</script> & $x$"
    )
    assert browser.each("#table-risk th", "x.textContent") == ["mu", *labels]
    assert browser.each("main i, li b, th b, p b", "1") == []


def test_the_keyboard_switches_figures_and_sorts_tables(browser, page):
    browser.open(page)
    assert browser.each("figure", "x.checkVisibility()") == [True, False, False]
    for _ in range(7):  # Past the five links to sections, and the folded findings.
        browser.press("Tab", 9)
    browser.press("ArrowRight", 39)
    assert browser.each("figure", "x.checkVisibility()") == [False, True, False]
    browser.value("document.querySelector('#table-risk th button').focus()")
    for order in (1, -1):
        browser.press("Enter", 13, "\r")
        column = browser.each("#table-risk td:first-child", "x.textContent")
        assert column == ["−2", "−1.5", "−1", "−0.5", "0", "0.5", "1", "1.5", "2"][::order]


def test_sorting_sees_the_rows_that_are_not_shown(browser, study, tmp_path, monkeypatch):
    monkeypatch.setattr("riskstudy.report.page.MOST_ROWS", 5)
    monkeypatch.setattr("riskstudy.report.page._environment", _environment.__wrapped__)  # The cached one has the old.
    write_report(study("coinciding", figures=[]), tmp_path)
    browser.open(tmp_path / "report.html")
    assert browser.each("#table-risk td:first-child", "x.textContent") == ["−2", "−1.5", "−1", "−0.5", "0"]
    browser.value("{const sort = document.querySelector('#table-risk th button'); sort.click(); sort.click()}")
    assert browser.each("#table-risk td:first-child", "x.textContent") == ["2", "1.5", "1", "0.5", "0"]


def test_with_scripts_off_the_figures_still_switch_and_no_button_is_dead(browser, page):
    browser.open(page, scripts=False)
    assert browser.each("button", "1") == []
    browser.value("document.querySelector('input[value=ratio]').checked = true")
    assert browser.each("figure", "x.checkVisibility()") == [False, True, False]


def test_dark_mode_has_light_text_on_dark_grounds(browser, page):
    browser.open(page, scheme="dark")
    for colours in browser.each(
        "body, th, tbody tr", "[getComputedStyle(x).color, getComputedStyle(x).backgroundColor]"
    ):
        text, ground = (list(map(int, re.findall(r"\d+", colour))) for colour in colours)
        assert min(text) > 200 and max(ground) < 50 and len(ground) == 3


def test_downloads_are_the_files(browser, page):
    browser.open(page, scripts=False)
    links = dict(browser.each("a[download]", "[x.download, x.href]"))
    files = [*page.parent.glob("figures/*"), *page.parent.glob("tables/*")]
    assert len(files) > 9
    for path in files:
        assert base64.b64decode(links[path.name].partition(",")[2]) == path.read_bytes()
    assert base64.b64decode(links["risk.csv"].partition(",")[2]).startswith(b"mu,estimator,loss,estimate")


def test_a_phone_does_not_scroll_sideways_and_keeps_the_row_labels_in_view(browser, page):
    browser.open(page, width=340)
    assert browser.value("document.documentElement.scrollWidth") <= 340
    assert max(browser.each("img", "x.getBoundingClientRect().right")) <= 340
    edges = "[x.getBoundingClientRect().left, x.getBoundingClientRect().right]"
    before = browser.each("#table-measures tbody tr:first-child td", edges)
    browser.each(".table", "x.scrollLeft = 400")
    after = browser.each("#table-measures tbody tr:first-child td", edges)
    assert after[:2] == before[:2] and after[1][1] < 220 and after[2][0] == before[2][0] - 400


def test_print_shows_every_figure_and_row(browser, page):
    browser.open(page, width=720)
    browser.call("Emulation.setEmulatedMedia", media="print")
    assert all(browser.each("figure", "x.checkVisibility()"))
    assert all(browser.each(".table", "x.scrollHeight <= x.clientHeight"))
    assert max(browser.each("table, img", "x.getBoundingClientRect().right")) <= 720
