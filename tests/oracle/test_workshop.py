"""headroom-workshop on loopback, with learners and their teacher in Chromium."""

import csv
import hashlib
import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from conftest import BUILD

webdriver = pytest.importorskip("selenium.webdriver")
websocket = pytest.importorskip("websocket")
PROGRAM = BUILD / "app" / "headroom-workshop"
# libsoup has no frame pointers, and its own leaks are told apart by their callers.
WHOLE_STACKS = os.environ.get("LSAN_OPTIONS", "") + ":fast_unwind_on_malloc=0"
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="The window is not built")


def wait_for(condition, again=None):
    """Gives its first true value. The action is repeated every few seconds until then."""
    for turn in range(900):
        if again and turn % 40 == 0:
            again()
        if value := condition():
            return value
        time.sleep(0.1)
    pytest.fail("Waited in vain")


def fetch(address, method="GET", data=None, **options):
    direct = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(**options)
    )
    try:
        with direct.open(urllib.request.Request(address, data, method=method), timeout=60) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def connect(link):
    address = link.replace("http", "ws", 1) + "screen"
    return websocket.create_connection(address, timeout=60, http_no_proxy=["*"])


def list_tree(pid):
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return []
    return [pid, *(each for child in " ".join(lists).split() for each in list_tree(int(child)))]


def read_process(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


class Workshop:
    def __init__(self, folder, *options):
        self.folder, self.output = folder, ""
        self.process = subprocess.Popen(
            [PROGRAM, "--port=0", "--folder", folder, *options],
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "TEACHERS_SECRET": "42", "LSAN_OPTIONS": WHOLE_STACKS},
        )
        while not (line := self.process.stdout.readline()).startswith("http"):
            assert line, "The workshop ended"
            self.output += line
        self.teacher, self.seats = line.strip(), re.findall(r"\t(\S+)", self.output)

    def find_app(self, seat):
        """Headroom's process there, or None."""
        for pid in list_tree(self.process.pid):
            is_there = f"/seat-{seat + 1}/home " in read_process(pid, "mountinfo")
            if is_there and read_process(pid, "comm") == "headroom\n":
                return pid
        return None

    def inside(self, seat, *command):
        """Runs a command in a seat's namespaces, with no more rights than it has."""
        enter = [
            "nsenter",
            "--preserve-credentials",
            "-m",
            "-n",
            "-p",
            "-t",
            str(self.find_app(seat)),
        ]
        rights = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        return subprocess.run(
            [*enter, *rights, *map(str, command)],
            capture_output=True,
            text=True,
            env={"DISPLAY": ":0", "PATH": "/usr/bin:/bin"},
            timeout=60,
        )

    def shows(self, seat, title):
        search = ["xdotool", "search", "--onlyvisible", "--name", title]
        return self.find_app(seat) and self.inside(seat, *search).returncode == 0

    def interrupt(self):
        tree = list_tree(self.process.pid)
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0
        wait_for(lambda: not any(read_process(pid, "cmdline") for pid in tree))


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*options):
        started.append(Workshop(tmp_path / "class", *options))
        return started[-1]

    yield start
    for workshop in started:
        workshop.process.kill()
        workshop.process.communicate()


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("Only root can enter a seat")


class Tab:
    def __init__(self, browser, link):
        self.browser = browser
        browser.switch_to.new_window("window")
        browser.set_window_size(1440, 1040)
        self.handle = browser.current_window_handle
        browser.get(link)

    def find(self, selector):
        self.browser.switch_to.window(self.handle)
        return self.browser.find_element("css selector", selector)

    def read(self, selector):
        self.find("body")
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return "\n".join(self.browser.execute_script(script, selector))

    def click(self, x, y):
        """From the picture's left and top, or if negative from its right and bottom."""
        canvas = self.find("canvas")
        width, height = canvas.size["width"], canvas.size["height"]
        place = x % width - width // 2, y % height - height // 2
        actions = webdriver.ActionChains(self.browser)
        actions.move_to_element_with_offset(canvas, *place).click().perform()

    def press(self, *keys):
        self.find("canvas").send_keys(*keys)


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    for option in ("headless", "no-sandbox", "no-proxy-server", "disable-background-networking"):
        options.add_argument(f"--{option}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path / "down")})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as opened:
        yield opened


def test_two_learners_and_their_teacher(as_root, start, browser, cli, example, tmp_path):
    room, control, enter = start("--seats=2"), webdriver.Keys.CONTROL, webdriver.Keys.ENTER
    teacher = Tab(browser, room.teacher)
    first, second = (Tab(browser, link) for link in room.seats)
    first.find("#name").send_keys("<i>First</i>", enter)
    wait_for(lambda: room.shows(0, "Headroom") and room.shows(1, "Headroom"))
    wait_for(lambda: teacher.read("#learners td:nth-child(2)") == "here\nhere")

    # The first lesson's row, and then Next.
    wait_for(lambda: room.shows(0, "five-ops"), lambda: first.click(-270, 220))
    wait_for(lambda: "Step 1 of 5" in teacher.read("#learners"))
    first.click(267, -27)
    wait_for(lambda: teacher.read("#learners tr:first-child .solved") == "✓")
    assert "<i>First</i>here" in teacher.read("#learners") and "Step 2" in teacher.read("#learners")
    assert not teacher.read("#learners tr:last-child .mark")

    app = room.find_app(0)
    first.find("body")
    browser.refresh()
    wait_for(lambda: not first.read("#notice"))
    wait_for(
        lambda: "4 MiB × 1" in teacher.read(".wrong").replace("\xa0", " "),
        lambda: first.press(control, "j", control, control, "a", control, "4", enter),
    )
    assert room.find_app(0) == app

    second.find("#files").send_keys(str(example.with_stem("attention")))
    wait_for(lambda: "attention.onnx" in second.read("#state"))
    second.press(control, "o")
    wait_for(lambda: room.shows(1, "Open a Model"))
    wait_for(
        lambda: room.shows(1, "attention.onnx"),
        lambda: second.press(
            control, "l", control, control, "a", control, "/home/learner/attention.onnx", enter
        ),
    )
    second.press(control, "s")
    wait_for(lambda: room.shows(1, "Save Plan"))
    wait_for(lambda: "attention.plan.json" in second.read("#state"), lambda: second.press(enter))
    second.find("summary").click()
    second.find("a[href$='.plan.json']").click()
    plan = tmp_path / "down" / "attention.plan.json"
    wait_for(plan.exists)
    assert cli.json("inspect", example.with_stem("attention"), "--plan", plan)["dims"]["tokens"]

    assert "opens no seat" in Tab(browser, room.seats[0][:-2] + "0/").read("body")
    room.interrupt()
    rows = list(csv.DictReader((room.folder / "results.csv").open()))
    assert [row["state"] for row in rows[:2]] == ["solved", "open"]
    again = start("--seats=2")
    assert [link.split("/")[3] for link in again.seats] == [
        link.split("/")[3] for link in room.seats
    ]
    assert b"Step 2 of 5" in fetch(again.teacher + "state")[1]


def test_a_token_opens_only_its_own(start):
    room = start("--seats=2")
    seat, other = room.seats
    base, token = seat[:-21], seat[-21:-1]
    assert base.startswith("http://127.0.0.1:") and len({token, other, room.teacher}) == 3
    for path in (
        "",
        "screen",
        "state",
        token[:-1] + "/",
        token[::-1] + "/state",
        "0" + token + "/",
    ):
        assert fetch(base + path)[0] == 403
        with pytest.raises(websocket.WebSocketBadStatusException):
            connect(base + path)
    descriptors = Path(f"/proc/{room.process.pid}/fd")
    assert all(fetch(base + token)[0] == 200 for _ in range(100))
    assert len(list(descriptors.iterdir())) < 50
    assert fetch(seat + "results.csv")[0] == fetch(seat + "hand-ins/a", "PUT", b"{}")[0] == 404
    assert room.find_app(0) is None

    data = os.urandom(3 << 20)
    assert fetch(seat + "files/a%20%C3%BC.onnx", "PUT", data)[0] == 200
    assert fetch(seat + "files/a%20%C3%BC.onnx", "PUT", b"other")[0] == 409
    assert fetch(seat + "files/a%20%C3%BC.onnx") == (200, data)
    assert fetch(other + "files/a%20%C3%BC.onnx")[0] == 404
    home = room.folder / "seat-1" / "home"
    (home / "link").symlink_to(room.folder / "token")
    os.mkfifo(home / "pipe")
    for name in ("link", "pipe", "../token", "..%2Ftoken", "../../token"):
        assert fetch(seat + "files/" + name)[0] >= 400
    assert fetch(seat + "files/..%2Fname", "PUT", b"x")[0] >= 400
    assert fetch(seat + "own/..%2F..%2Fbuild.ninja")[0] >= 400
    assert fetch(seat + "name", "PUT", b"x" * 1000)[0] == 413
    assert fetch(seat + "files/a%20%C3%BC.onnx", "DELETE")[0] == 200
    assert sorted(path.name for path in home.iterdir()) == ["link", "pipe"]
    room.interrupt()


def test_a_seat_sees_no_other_and_keeps_to_its_limits(as_root, start, tmp_path):
    (tmp_path / "marks.txt").write_text("secret")
    room = start("--seats=2", "--memory=900MiB")
    assert fetch(room.seats[1] + "files/theirs.txt", "PUT", b"secret")[0] == 200
    screens = [connect(link) for link in room.seats]
    assert all(screen.recv().startswith(b"RFB ") for screen in screens)
    wait_for(lambda: room.shows(0, "Headroom") and room.shows(1, "Headroom"))
    apps = [room.find_app(0), room.find_app(1)]

    assert room.inside(1, "cat", "/home/learner/theirs.txt").stdout == "secret"
    theirs = room.folder / "seat-2/home/theirs.txt"
    for path in (
        tmp_path / "marks.txt",
        theirs,
        "/home/learner/theirs.txt",
        room.folder / "token",
        __file__,
        "/etc/passwd",
    ):
        assert "No such file" in room.inside(0, "cat", path).stderr
    assert "Read-only" in room.inside(0, "touch", "/usr/mine").stderr
    assert room.inside(0, "sh", "-c", "cat /proc/[0-9]*/comm").stdout.split().count("headroom") == 1
    assert re.findall(r"(\w+):", room.inside(0, "cat", "/proc/net/dev").stdout) == ["lo"]
    port = room.teacher.split(":")[2].split("/")[0]
    assert "refused" in room.inside(0, "bash", "-c", f": </dev/tcp/127.0.0.1/{port}").stderr
    tree = list_tree(room.process.pid)
    assert [pid for pid in tree if "TEACHERS_SECRET" in read_process(pid, "environ")] == tree[:1]

    def read_notice(seat):
        return json.loads(fetch(room.seats[seat] + "state")[1])["notice"] or ""

    room.inside(0, "sh", "-c", "( (head -c 1G /dev/zero; sleep 60) | tail) >/dev/null 2>&1 &")
    wait_for(lambda: "passed its limit of 900" in read_notice(0))
    assert [room.find_app(0), room.find_app(1)] == apps
    room.inside(
        0, "bash", "-c", "for i in $(seq $((130 + 4 * $(nproc)))); do sleep 60 & done &>/dev/null"
    )
    wait_for(lambda: "too many processes" in read_notice(0) and room.find_app(0) is None)
    assert room.find_app(1) == apps[1] and not read_notice(1)
    room.interrupt()


def test_twenty_idle_seats_fit_in_4_gib(as_root, plain_cli, start):
    room = start()
    screens = [connect(link) for link in room.seats]
    assert len(screens) == 20
    wait_for(lambda: all(room.shows(seat, "Headroom") for seat in range(20)))
    shares = [read_process(pid, "smaps_rollup") for pid in list_tree(room.process.pid)]
    kib = sum(map(int, re.findall(r"^Pss: +(\d+)", "".join(shares), re.M)))
    print(kib >> 10, "MiB")
    assert 200 << 10 < kib < 4 << 20


def test_an_address_brings_tls(start):
    room = start("--seats=0", "--listen=127.0.0.1")
    trusting = ssl.create_default_context(cafile=room.folder / "127.0.0.1.pem")
    trusting.verify_flags = ssl.VERIFY_DEFAULT
    assert room.teacher.startswith("https://") and fetch(room.teacher, context=trusting)[0] == 200
    place = "127.0.0.1", int(room.teacher.split(":")[2].split("/")[0])
    with trusting.wrap_socket(socket.create_connection(place), server_hostname=place[0]) as link:
        assert hashlib.sha256(link.getpeercert(True)).hexdigest() in room.output
    with pytest.raises(OSError):
        fetch(room.teacher.replace("https", "http"))
    assert (room.folder / "127.0.0.1.pem").stat().st_mode & 0o077 == 0


def test_work_that_is_handed_in_is_checked_and_plotted(start, tmp_path):
    def hand_in(name, size):
        region = {"from": "block.wide", "to": "block.narrow", "axis": 0, "size": size}
        plan = json.dumps({"version": 1, "regions": [region]})
        progress = "[lesson 4-first-region]\nmake-one-yourself=2;0;\n"
        progress += f"make-one-yourself.figures=1;1;0;0;0;0;\nmake-one-yourself.plan={plan}\n"
        return json.dumps(
            {"format": "headroom-hand-in", "version": 1, "name": name, "progress": progress}
        )

    (tmp_path / "a.hand-in.json").write_text(hand_in("<b>Small", 2048), encoding="utf-16")
    room = start("--seats=0", tmp_path / "a.hand-in.json")
    for _ in range(2):
        assert fetch(room.teacher + "hand-ins/b", "PUT", hand_in("Large", 8192).encode())[0] == 200
    assert fetch(room.teacher + "hand-ins/c", "PUT", b"[]") == (
        400,
        b"This file was not made with Hand In.",
    )
    html = json.loads(fetch(room.teacher + "state")[1])["html"].replace("\xa0", " ")
    assert re.findall(r"'plan (\w+)'.*?<title>(.*?),", html) == [
        ("solved", "&lt;b&gt;Small: 25 MiB"),
        ("open", "Large: 52 MiB"),
    ]
    room.interrupt()
    table = fetch(start("--seats=0").teacher + "results.csv")[1].decode().splitlines()
    checks = {row["learner"]: row["check"] for row in csv.DictReader(table) if row["step"] == "4"}
    assert checks == {"<b>Small": "holds", "Large": "fails"} and len(table) == 13


@pytest.mark.parametrize(
    ("option", "status", "words"),
    [
        ("--seats=-1", 2, "--seats takes"),
        ("--memory=lots", 2, "lots"),
        ("--novnc=/absent", 1, "install the package novnc"),
        ("--listen=0.0.0.0", 1, "at which the learners reach"),
        ("--lessons=.", 1, "cannot be in it"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, option, status, words):
    command = [PROGRAM, "--folder=class", "--seats=1", "--port=0", option]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == status and words in result.stderr
