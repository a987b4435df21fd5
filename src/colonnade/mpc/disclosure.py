"""The names of everything a job can open, and which of them each protection permits."""

from enum import StrEnum


class Disclosure(StrEnum):
    SIZES = "sizes"
    ID_FORMAT = "id-format"
    LINK = "link"
    ENOUGH_ROWS = "enough-rows"
    SPLIT_OWNER = "split-owner"
    OWN_SPLIT = "own-split"
    STOP = "stop"
    SCORES = "scores"
    HISTOGRAMS = "shuffled-histograms"
    PATHS = "paths"


LINKING = frozenset({Disclosure.SIZES, Disclosure.ID_FORMAT, Disclosure.LINK})
_TRAINING = LINKING | {Disclosure.ENOUGH_ROWS, Disclosure.STOP}
_TREES = _TRAINING | {Disclosure.SPLIT_OWNER, Disclosure.OWN_SPLIT}


class Protection(StrEnum):
    SEALED = "sealed"
    LABELS_ONLY = "labels-only"

    @property
    def disclosures(self) -> frozenset[Disclosure]:
        if self is Protection.SEALED:
            return _TREES | {Disclosure.SCORES}
        return _TREES | {Disclosure.HISTOGRAMS, Disclosure.PATHS}
