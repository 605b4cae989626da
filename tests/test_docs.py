import re
import runpy

import pytest
import yaml
from conftest import tidings
from pydantic import BaseModel

from tidings import settings
from tidings.config import Config, Inference
from tidings.files import BUNDLE

PAGES = [BUNDLE / "README.md", BUNDLE / "config/README.md", *sorted((BUNDLE / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (BUNDLE / "docs" / page).read_text(), re.DOTALL)


def test_library_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(examples("library.md", "python")[0])
    names = runpy.run_path("example.py")
    assert names["rows"][1].ln_bayes_factor < -3
    small, large = names["biases"]["bias_chirp_mass"]
    assert large / small == pytest.approx(4, rel=0.2)


def test_forecast_example(tmp_path):
    (tmp_path / "forecast.yaml").write_text(examples("forecast.md", "yaml")[0])
    summary = tidings("forecast", "forecast.yaml", "--out", "forecast", cwd=tmp_path)
    assert 0 < summary["source"]["critical_eccentricity"] < 0.05
    assert summary["population"][-1]["events"] == 50
    assert (tmp_path / "forecast/against-events.png").is_file()


def test_example_runs_are_valid():
    runs = [settings.Run.model_validate(yaml.safe_load(text)) for text in examples("sampling.md", "yaml")]
    assert [run.injection is None for run in runs] == [False, True]


def test_the_reference_names_every_key():
    words = set(re.findall(r"\w+", (BUNDLE / "config/README.md").read_text()))
    models = [m for m in vars(settings).values() if isinstance(m, type) and issubclass(m, BaseModel) and m != BaseModel]
    assert not {key for model in (*models, Config, Inference) for key in model.model_fields} - words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(BUNDLE)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in headings]
