import pytest
import sweep_project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(sweep_project.make(tmp_path / "my project"))
    return tmp_path / "my project"
