"""What "meson install" and the .deb hold, checked with each format's own tools."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import BUILD, ROOT

APP = "org.headroom.Headroom"
OPTIONS = {
    option["name"]: option["value"]
    for option in json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
}
needs_window = pytest.mark.skipif(not OPTIONS["gui"], reason="The window is not built")


def run(*command, env=None, **options):
    """The output of a command that must succeed without a word on standard error."""
    if shutil.which(command[0]) is None and "/" not in str(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})},
        timeout=120,
        **options,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed copy, which is not where the build expects it."""
    stage = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    yield stage / OPTIONS["prefix"].lstrip("/")
    shutil.rmtree(stage)


@pytest.fixture(scope="module")
def flags(prefix):
    """The options that each command line's --help lists."""
    listing = run(prefix / "bin/headroom-cli", "--help")
    lines = [f"headroom-cli {name}" for name in re.findall(r"^ *([a-z-]+)  ", listing, re.M)]
    assert "headroom-cli confirm" in lines
    return {
        line: set(
            re.findall(r"^  (?:-., )?(--[\w-]+)", run(*line_at(prefix, line), "--help"), re.M)
        )
        for line in lines + ["headroom", "headroom-workshop"] * OPTIONS["gui"]
    }


def line_at(prefix, line):
    program, *words = line.split()
    return [prefix / "bin" / program, *words]


def test_an_installed_copy_does_the_main_job(prefix, tmp_path):
    cli = prefix / "bin/headroom-cli"
    model = prefix / "share/headroom/examples/small-transformer.onnx"
    run(cli, "plan", model, "--dim", "tokens=512", "-o", "a.plan.json", cwd=tmp_path)
    assert json.loads(run(cli, "confirm", "a.plan.json", "--json", cwd=tmp_path))["outputs_agree"]
    run(cli, "export", "a.plan.json", "-o", "a.svg", cwd=tmp_path)
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


def test_an_installed_copy_has_every_lesson_and_example(prefix, cli):
    assert run(prefix / "bin/headroom-cli", "lesson") == cli("lesson").stdout
    assert len(list(prefix.rglob("*.lesson.json"))) == len(list(ROOT.glob("data/*/*.lesson.json")))
    built = {path.name for path in (BUILD / "data/examples").glob("*.onnx")}
    assert built == {path.name for path in (prefix / "share/headroom/examples").glob("*.onnx")}


def test_the_manual_is_installed_with_what_it_links(prefix):
    pages = list((prefix / "share/doc/headroom").rglob("*.md"))
    assert len(pages) == 1 + len(list((ROOT / "docs").rglob("*.md")))
    for page in pages:
        for image in re.findall(r"!\[[^]]*\]\(([^):]+)\)", page.read_text()):
            assert (page.parent / image).is_file(), page


@needs_window
def test_the_desktop_file_is_valid_and_names_what_is_installed(prefix):
    path = prefix / f"share/applications/{APP}.desktop"
    assert run("desktop-file-validate", path) == ""
    keys = dict(re.findall(r"^(\w+)=(.*)$", path.read_text(), re.M))
    assert os.access(prefix / "bin" / keys["Exec"].split()[0], os.X_OK)
    icon = prefix / f"share/icons/hicolor/scalable/apps/{keys['Icon']}.svg"
    assert ElementTree.parse(icon).getroot().tag.endswith("svg")
    types = ElementTree.parse(prefix / f"share/mime/packages/{APP}.xml").getroot()
    assert set(keys["MimeType"].split(";")[:-1]) == {kind.get("type") for kind in types}


@needs_window
def test_the_metadata_is_valid_and_of_this_version(prefix):
    path = prefix / f"share/metainfo/{APP}.metainfo.xml"
    run("appstreamcli", "validate", "--no-net", path)
    component = ElementTree.parse(path)
    version = component.find("releases/release").get("version")
    assert run(prefix / "bin/headroom", "--version") == f"headroom {version}\n"
    assert (prefix / "share/applications" / component.findtext("launchable")).is_file()


@needs_window
def test_the_desktop_knows_each_kind_of_file(prefix, tmp_path):
    shutil.copytree(prefix / "share/mime", tmp_path / "mime")
    env = {"XDG_DATA_HOME": str(tmp_path), "GIO_USE_VFS": "local", "PKGSYSTEM_ENABLE_FSYNC": "0"}
    run("update-mime-database", tmp_path / "mime", env=env)
    plan = (ROOT / "tests/engine/plan/version-1.plan.json").read_bytes()
    for name, content, kind in [
        ("a.onnx", b"\x08\x08", "application/x-onnx"),
        ("a.plan.json", plan, "application/x-headroom-plan+json"),
        ("plan-without-a-suffix", plan, "application/x-headroom-plan+json"),
        ("a.lesson.json", b"{}", "application/x-headroom-lesson+json"),
        ("other.json", b"{}", "application/json"),
    ]:
        (tmp_path / name).write_bytes(content)
        found = run("gio", "info", "-a", "standard::content-type", tmp_path / name, env=env)
        assert found.split()[-1] == kind


@needs_window
def test_the_schema_compiles_strictly(prefix, tmp_path):
    schemas = prefix / "share/glib-2.0/schemas"
    run("glib-compile-schemas", "--strict", "--targetdir", tmp_path, schemas)
    env = {"GSETTINGS_BACKEND": "memory"}
    assert run("gsettings", "--schemadir", tmp_path, "get", APP, "style", env=env) == "'system'\n"


def test_the_man_pages_have_every_option_and_no_warning(prefix, flags):
    pages = {
        program.name: run(
            *("man", "--warnings=w", "-l", prefix / f"share/man/man1/{program.name}.1"),
            env={"MANWIDTH": "80"},
        )
        for program in (prefix / "bin").iterdir()
    }
    for line, names in flags.items():
        program, *command = line.split()
        assert names | set(command) <= set(re.findall(r"[\w-]+", pages[program]))
        assert "@" not in pages[program]


# Each completes the line $2 with the file $1, as a press of Tab would.
SHELLS = {
    "bash": (
        "bash-completion/completions/{}",
        """. "$1"; read -ra COMP_WORDS <<<"${2//=/ = }"; [[ $2 != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); set -- $(complete -p "${COMP_WORDS[0]}")
        $3 "$4" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """,
    ),
    "fish": ("fish/vendor_completions.d/{}.fish", "source $argv[1]; complete -C $argv[2]"),
    "zsh": (
        "zsh/site-functions/_{}",
        """print -r 'fpath=($folder $fpath); autoload compinit; compinit -u; unsetopt auto_list
        compadd() { local m; builtin compadd -O m "$@"; print -rl -- $m >>.found
                    builtin compadd "$@" }
        zle-line-init() { LBUFFER=$line; zle complete-word; print FINISHED }
        zle -N zle-line-init' >.zshrc
        zmodload zsh/zpty; export folder=${1:h} line=$2 ZDOTDIR=$PWD; : >.found
        zpty shell zsh -di; zpty -r shell screen '*FINISHED*'; zpty -d; cat .found""",
    ),
}


@pytest.fixture(params=SHELLS)
def complete(request, prefix, tmp_path):
    shell = request.param
    place, script = SHELLS[shell]
    for name in "model.onnx", "notes.txt":
        (tmp_path / name).touch()

    def complete(line):
        path = prefix / "share" / place.format(line.split()[0])
        start = [shell, "-N", "-c", script] if shell == "fish" else [shell, "-c", script, shell]
        found = run(*start, path, line, cwd=tmp_path, env={"HOME": str(tmp_path), "TERM": "vt100"})
        return {row.split("\t")[0].split("=")[-1] for row in found.splitlines() if row}

    return complete


def test_completion_offers_commands_options_values_and_files(complete, flags):
    commands = {line.split()[1] for line in flags if " " in line}
    assert complete("headroom-cli ") == commands
    for line in {"headroom-cli plan", "headroom-cli confirm", "headroom"} & flags.keys():
        assert complete(f"{line} --") == flags[line]
    assert complete("headroom-cli inspect --precision b") == {"bfloat16"}
    assert complete("headroom-cli export --picture=cu") == {"curve"}
    assert complete("headroom-cli inspect mo") == {"model.onnx"}
    assert complete("headroom-cli plan -o no") == {"notes.txt"}
    assert complete("headroom-cli run --threads no") == set()


def test_the_values_that_completion_offers_are_in_the_help(prefix, flags):
    text = "".join(run(*line_at(prefix, line), "--help") for line in flags)
    script = (prefix / "share/fish/vendor_completions.d/headroom-cli.fish").read_text()
    offers = re.findall(r"-l (\S+) -xa '([\w -]+)'", script)
    assert offers
    for name, values in offers:
        said = re.findall(r"[\w-]+", " ".join(re.findall(rf"--{name}=.*", text)))
        assert set(values.split()) <= set(said), name


@needs_window
def test_the_deb_holds_what_is_installed_and_names_what_it_loads(prefix, tmp_path):
    run("dpkg-shlibdeps", "--version")
    pack = ROOT / "build-aux/deb/pack.sh"
    deb = run(pack, BUILD, tmp_path, env={"DPKG_DEB_COMPRESSOR_TYPE": "none"}).strip()
    rows = [row.split(maxsplit=5) for row in run("dpkg-deb", "--contents", deb).splitlines()]
    assert all(row[1] == "root/root" and row[0][7:9] == "r-" for row in rows)
    assert all(row[5] == "./" or row[5].startswith("./usr/") for row in rows)
    packed = {Path(row[5]).name.removesuffix(".gz") for row in rows if row[0][0] == "-"}
    installed = {path.name for path in prefix.rglob("*") if path.is_file()}
    assert packed ^ installed == {"LICENSE", "copyright"}

    depends, recommends = (run("dpkg-deb", "--field", deb, f) for f in ("Depends", "Recommends"))
    assert all(name in depends for name in ("libgtk-4-1", "libadwaita-1-0", "libdnnl", "libsoup"))
    seats = re.search(r"^seats (.*)", (ROOT / "build-aux/packages.txt").read_text(), re.M)[1]
    assert all(name in recommends for name in seats.split())
    assert "mpi" not in depends and "libclblast1" in recommends
    assert ("libopenmpi" in recommends) == ("libheadroom-mpi.so" in packed)


def test_the_flatpak_manifest_fits_the_project():
    manifest = json.loads((ROOT / f"build-aux/flatpak/{APP}.json").read_text())
    *libraries, own = manifest["modules"]
    assert manifest["id"] == APP
    assert (ROOT / "build-aux/flatpak" / own["sources"][0]["path"]).samefile(ROOT)
    assert all(option[2:].split("=")[0] in OPTIONS for option in own["config-opts"])
    assert all("tag" in source for library in libraries for source in library["sources"])


def test_platform_calls_are_in_one_folder():
    stray = re.compile(
        r"<(sys/(?!stat)\w+|dlfcn|signal|sched|malloc|pthread|glib-unix|gio/gunix\w+|linux/\w+)\.h>"
        r'|"/?(proc|sys|dev)/|"lib\w+\.so|\bSIG(INT|TERM|KILL)\b'
        r"|\b(fork|exec[lv]\w*|sysconf|getp?pid|gete?uid|isatty|signal|kill|flock) \("
    )
    files = [path for top in ("app", "ui", "engine") for path in (ROOT / top).rglob("*.[ch]")]
    found = {
        path.parent if "platform" in path.parts[-2:] else path
        for path in files
        if stray.search(path.read_text())
    }
    assert found == {ROOT / "engine/platform"}
