import shlex

import pytest

from tests.faults.seeds import SEED_VARIABLE, derive_seed, get_base_seed


@pytest.fixture
def fault_seed(request):
    """Return a seed derived from the test's id. pytest shows the printed line if the test fails."""
    base_seed, test_id = get_base_seed(), request.node.nodeid
    seed = derive_seed(base_seed, test_id)
    print(f"Seed {seed}. Repeat with: {SEED_VARIABLE}={base_seed} pytest {shlex.quote(test_id)}")
    return seed
