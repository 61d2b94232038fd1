"""The sources, moves and terms that settings may name. A researcher can add to most of these tables."""

from meshcorr.errors import InputError
from meshcorr.matching.auto.energy import sample_terms, shell_terms
from meshcorr.matching.auto.energy.confidence import LOCAL_TERMS
from meshcorr.matching.auto.energy.prior_terms import STANDING_TERMS
from meshcorr.matching.auto.energy.score import evidence
from meshcorr.matching.auto.proposals.sources import SOURCES
from meshcorr.matching.auto.search import MOVES
from meshcorr.matching.auto.settings import DEFAULT, Settings


def checked(settings: object) -> Settings:
    """The caller's settings, given that all their names are known; or the defaults, for None."""
    if settings is None:
        return DEFAULT
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a meshcorr.Settings, not {settings!r}")
    of_samples = [*sample_terms.TERMS, "surprise"]
    energy = [*of_samples, *shell_terms.TERMS, *STANDING_TERMS, "moved", "incongruence"]
    tables = {
        "sources": list(SOURCES),
        "moves": [*MOVES, "opening", "cutting", "stiffening", "twisting", "correcting"],
        "sketch_weights": of_samples,
        "weights": energy,
        "score_weights": [*evidence({}, 0), *energy],
        "confidence_weights": ["bias", "dissent", "surprise", *LOCAL_TERMS],
    }
    for field, known in tables.items():
        if not (names := getattr(settings, field)) and field.endswith("weights"):
            raise InputError(f"Settings.{field} is empty; choose from {', '.join(known)}")
        for name in set(names).difference(known):
            raise InputError(f"Settings.{field} names {name!r}, which is not one of {', '.join(known)}")
    return settings
