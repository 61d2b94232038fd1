"""Fixtures for every test."""

from functools import cache

import pytest

from assets import quadrupeds


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache."""
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("MESHCORR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def quadruped():
    """`quadruped(species, pose="stand", vertices=1000, seed=0)`: a shared, read-only Creature."""

    @cache
    def build(species, pose, vertices, seed):
        creature = quadrupeds.quadruped(species, pose, vertices, seed)
        for array in (creature.vertices, creature.faces, creature.rest):
            array.flags.writeable = False
        return creature

    return lambda species, pose="stand", vertices=1000, seed=0: build(species, pose, vertices, seed)
