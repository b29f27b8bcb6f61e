import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from active_env import cli

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not here")
    return folder


@pytest.fixture(scope="session", autouse=True)
def solution_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of solutions."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACTIVE_ENV_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def command_line(tmp_path, monkeypatch, capsys):
    """Runs `active-env` in `tmp_path`, and gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["active-env", *line.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code or 0, *capsys.readouterr()

    return run
