"""headroom-cli in each language, and in a locale whose decimal mark is a comma."""

import gettext
import subprocess

import pytest
from conftest import BUILD, ROOT

LINGUAS = (ROOT / "po" / "LINGUAS").read_text().splitlines()
LANGUAGES = [line for line in LINGUAS if line and not line.startswith("#")]


@pytest.fixture(scope="module")
def comma_locale(tmp_path_factory):
    """gettext takes the language from LANGUAGE, so one locale serves for all."""
    folder = tmp_path_factory.mktemp("locale")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": "de_DE.UTF-8", "LANGUAGE": "C"}


@pytest.mark.parametrize("language", LANGUAGES)
def test_people_read_their_language_and_scripts_do_not(
    cli, example, comma_locale, tmp_path, language
):
    catalogue = gettext.translation("headroom", BUILD / "po", [language])
    env = {**comma_locale, "LANGUAGE": language}
    model = example, "--dim", "tokens=64", "--train"

    def assert_translated(text, english, translated):
        assert translated in text
        assert english not in text

    report = cli("inspect", *model, env=env).stdout
    assert_translated(report, "Activations", catalogue.gettext("Activations"))

    plural = "%u region", "%u regions"
    chunks = [
        f"--chunk=layer.{i}.attention.scores..layer.{i}.attention.context:2:8" for i in (0, 1)
    ]
    for count in 1, 2:
        report = cli("plan", example, "--dim", "tokens=64", *chunks[:count], env=env).stdout
        assert catalogue.ngettext(*plural, count) % count in report.splitlines()
        assert plural[count > 1] % count not in report.splitlines()

    message = "The file is empty. Download or export the model again."
    (tmp_path / "empty.onnx").touch()
    error = cli("inspect", tmp_path / "empty.onnx", env=env, status=1).stderr
    assert_translated(error, message, catalogue.gettext(message))

    assert cli.json("inspect", *model, env=env) == cli.json("inspect", *model)


def test_files_are_the_same_in_a_comma_locale(cli, example, comma_locale, tmp_path):
    model = example, "--dim", "tokens=333"
    plan = tmp_path / "plan.json"

    def write_all(env):
        results = {
            "plan": cli("plan", *model, "--budget", "1,5 MB", "-o", plan, "--json", env=env).stdout
        }
        results["plan file"] = plan.read_text()
        results["inspect"] = cli("inspect", *model, "--plan", plan, "--json", env=env).stdout
        for name in "out.csv", "out.svg", "out.trace.json":
            cli("export", *model, "--plan", plan, "-o", tmp_path / name, env=env)
            results[name] = (tmp_path / name).read_text()
        return results

    assert cli("inspect", *model, env=comma_locale).stdout != cli("inspect", *model).stdout
    assert write_all(comma_locale) == write_all({})
