"""Use an opened model outside Colonnade."""

from pathlib import Path

import msgspec
import polars as pl

from colonnade.api.arguments import Place
from colonnade.api.sources import Source
from colonnade.errors import InputError
from colonnade.models.trees.xgboost_file import FEATURES_FILE, FEATURES_VERSION, Features
from colonnade.tables.reading import read_table


def opened_features(model: Place, table: Source) -> pl.DataFrame:
    """The input of a model's `xgboost.json`, from one table that has every party's columns."""
    path = Path(model).expanduser() / FEATURES_FILE
    try:
        listed = msgspec.json.decode(path.read_bytes(), type=Features)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Train trees with --open."
        ) from None
    except msgspec.DecodeError:
        listed = None
    if listed is None or listed.version > FEATURES_VERSION:
        raise InputError(f"{path} is damaged, or from a newer Colonnade.")
    pooled = read_table(table, party="the pooled table")
    return pl.DataFrame(
        {
            each.name: each.feature.read(
                pooled, pooled.find(each.source), listed.spellings[each.party]
            )
            for each in listed.features
        }
    )
