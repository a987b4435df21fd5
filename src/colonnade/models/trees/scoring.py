"""Prediction with a boosted model, under the protection that it was trained with."""

import numpy as np

from colonnade.arrays import Octets, Reals
from colonnade.errors import InputError
from colonnade.models.trees import paths, sealed_scores
from colonnade.models.trees.ensemble import Ensemble
from colonnade.mpc.disclosure import Protection
from colonnade.mpc.session import LABEL_HOLDER, Session


def predict(session: Session, ensemble: Ensemble, codes: Octets) -> Reals | None:
    """Margins, (rows, outputs), for the label holder. Every party gives its own linked rows."""
    trees = ensemble.trees(len(codes), len(session.names))
    codes, outputs, records = np.ascontiguousarray(codes), ensemble.outputs, codes.shape[1]
    sealed, labelled = ensemble.protection is Protection.SEALED, session.me == LABEL_HOLDER
    needed = ensemble.leaf_shares if sealed else ensemble.leaves
    if (not needed and (labelled or (sealed and session.computes))) or (
        labelled and len(ensemble.base) != outputs
    ):
        raise InputError("The model's leaves are missing.")
    base = np.reshape(ensemble.base if labelled else np.zeros(outputs), (outputs, 1))
    margins: Reals | None
    if sealed:
        shared = sealed_scores.zero_margins(session, outputs, records, ensemble.margin_bound)
        shared = shared.plus_private(base, 0)
        sealed_scores.add_leaves(session, trees, codes, ensemble.bins, shared)
        margins = sealed_scores.open_margins(session, shared)
    else:
        margins = np.repeat(base, records, axis=1)
        paths.add_leaves(session, trees, codes, ensemble.bins, margins)
    return None if margins is None or not labelled else ensemble.offset + ensemble.unit * margins.T


def predict_alone(ensemble: Ensemble, codes: Octets) -> Reals:
    margins = predict(Session.alone(), ensemble, codes)
    assert margins is not None  # The only party is the label holder.
    return margins
