import numba
import pytest

from active_env._compiled import decorators, ref


@pytest.fixture(scope="module", autouse=True)
def uncached_writer():
    """Keeps the tests' classes out of the package's cache, where others could not import them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ref, "_write", numba.njit(**decorators.BARE)(ref._write.py_func))
        yield
