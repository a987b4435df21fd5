"""The names of everything a job can open, and which of them each protection permits."""

from enum import StrEnum


class Disclosure(StrEnum):
    SIZES = "sizes"
    ID_FORMAT = "id-format"
    LINK = "link"
    SPLIT_OWNER = "split-owner"
    OWN_SPLIT = "own-split"
    STOP = "stop"
    SCORES = "scores"
    HISTOGRAMS = "shuffled-histograms"
    PATHS = "paths"


LINKING = frozenset({Disclosure.SIZES, Disclosure.ID_FORMAT, Disclosure.LINK})
_TREES = LINKING | {Disclosure.SPLIT_OWNER, Disclosure.OWN_SPLIT, Disclosure.STOP}


class Protection(StrEnum):
    SEALED = "sealed"
    LABELS_ONLY = "labels-only"

    @property
    def disclosures(self) -> frozenset[Disclosure]:
        if self is Protection.SEALED:
            return _TREES | {Disclosure.SCORES}
        return _TREES | {Disclosure.HISTOGRAMS, Disclosure.PATHS}
