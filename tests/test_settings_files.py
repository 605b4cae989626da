import pytest

from tidings import settings_files
from tidings.errors import TidingsError


def read(text, tmp_path):
    (tmp_path / "settings.yaml").write_text(text)
    return settings_files.read_yaml(tmp_path / "settings.yaml")


def test_values_mean_what_they_do_to_snakemake(tmp_path):
    assert read("{a: yes, b: 1e4, n: y}", tmp_path) == {"a": True, "b": "1e4", "n": "y"}


@pytest.mark.parametrize(("text", "words"), [("a:\n  b: 1\n  b: 2", "'b' is given twice"), ("&a [*a]", "expand")])
def test_a_repeated_key_and_an_endless_file_are_refused(text, words, tmp_path, monkeypatch):
    monkeypatch.setattr(settings_files, "MAX_SETTINGS_VALUES", 1000)
    with pytest.raises(TidingsError, match=words):
        read(text, tmp_path)
