"""Seeds that do not depend on which tests or faults ran earlier, so that a failure can be repeated alone."""

import hashlib
import os

SEED_VARIABLE = "STROOMLIJN_TEST_FAULT_SEED"


def derive_seed(base_seed, key):
    """Return a 32-bit seed that depends only on `base_seed` and `key`."""
    return int.from_bytes(hashlib.sha256(f"{base_seed}:{key}".encode()).digest()[:4])


def get_base_seed():
    return os.environ.get(SEED_VARIABLE) or "1"
