from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
