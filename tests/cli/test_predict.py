import json
import shutil

import msgspec
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from colonnade.party import store


def test_every_row_is_scored_in_order_with_its_id_as_typed(trained):
    bank, telco, shop = trained.tables.values()
    assert trained.scores.columns == ["id", "prediction", "probability", "linked"]
    assert trained.scores["id"].to_list() == bank["id"].to_list()
    common = set(telco["id"]) & set(shop["id"])
    assert trained.scores["linked"].to_list() == [key in common for key in bank["id"]]
    assert (trained.scores["prediction"] == (trained.scores["probability"] > 0.5)).all()


def test_no_label_and_any_order_of_rows_columns_and_partners(trained, desk):
    bank, telco, shop = trained.tables.values()
    bank = bank.select("age", "income", customer="id").reverse()
    telco = telco.select("tariff", "calls", "id", extra=pl.lit("x"))
    desk.predict(trained.model, "--id", "bank=customer", bank=bank, shop=shop, telco=telco).ok()
    scores = pl.read_csv(desk / "scores.csv", schema_overrides={"customer": pl.String})
    assert_frame_equal(scores.rename({"customer": "id"}).reverse(), trained.scores)


@pytest.mark.parametrize(("party", "column"), [("bank", "income"), ("telco", "calls")])
def test_a_missing_column_is_never_scored_as_zero(trained, desk, party, column):
    tables = trained.tables | {party: trained.tables[party].drop(column)}
    desk.predict(trained.model, **tables).refused(f"{party}.csv", f"no column {column!r}")
    assert not (desk / "scores.csv").exists()


def test_a_new_category_is_scored(trained, desk):
    telco = trained.tables["telco"].with_columns(pl.col("tariff").replace("family", "business"))
    desk.predict(trained.model, **trained.tables | {"telco": telco}).ok()
    untouched = pl.col("id").is_in(telco.filter(pl.col("tariff") != "business")["id"].to_list())
    assert_frame_equal(desk.scores().filter(untouched), trained.scores.filter(untouched))
    assert desk.scores()["probability"].is_between(0, 1, closed="none").all()


def test_a_large_batch_that_links_badly_is_refused_and_a_small_one_is_not(trained, desk):
    stripped = trained.tables["bank"].with_columns(pl.col("id").str.strip_chars_start("0"))
    ran = desk.predict(trained.model, "--json", **trained.tables | {"bank": stripped.head(100)})
    ran.refused("0 of 100 rows", "leading zeros", "--allow-low-overlap")
    assert "predict" not in ran.json["bytes"]
    ran = desk.predict(trained.model, **trained.tables | {"bank": stripped.head(99)}).ok()
    assert "leading zeros" in ran.stderr
    assert desk.scores()["linked"].to_list() == [False] * 99


def test_a_repeated_id_is_refused(trained, desk):
    bank = trained.tables["bank"][[0, 1, 0]]
    desk.predict(trained.model, **trained.tables | {"bank": bank}).refused(
        "duplicate", "lines 2, 4"
    )


@pytest.mark.parametrize("names", ["bank telco", "telco bank shop", "bank telco mall", "a b"])
def test_the_parties_must_be_the_models(trained, desk, names):
    tables = dict.fromkeys(names.split(), trained.tables["bank"])
    desk.predict(trained.model, **tables).refused("needs the parties bank, telco, shop")


def test_scores_replace_neither_an_input_nor_a_file_unasked(trained, desk):
    command = ["predict", trained.model, *desk.parties(trained.tables), "--out"]
    desk.command(*command, desk / "shop.csv", "--overwrite").refused("would replace the input")
    desk.command(*command, trained.model / "bank/model.json", "--overwrite").refused("the input")
    (desk / "old.csv").write_text("mine")
    desk.command(*command, desk / "old.csv").refused("already exists", "--overwrite")
    assert (desk / "old.csv").read_text() == "mine"


@pytest.fixture
def model(trained, desk):
    return shutil.copytree(trained.model, desk / "copy")


def test_parts_of_different_models_are_refused(trained, desk, model):
    other = msgspec.structs.replace(store.load_part(model / "shop"), model_id="0" * 32)
    shutil.rmtree(model / "shop")
    store.save_part(model / "shop", other)
    desk.predict(model, **trained.tables).refused("shop and bank hold parts of different models")


def test_a_damaged_newer_or_missing_part_is_named(trained, desk, model):
    part = model / "telco" / "model.json"
    part.write_text(part.read_text().replace("prepaid", "prepaie"))
    desk.predict(model, **trained.tables).refused("telco's part", "damaged")
    (model / "bank" / "model.json").write_text(json.dumps({"format": store.FORMAT, "version": 99}))
    desk.predict(model, **trained.tables).refused("newer Colonnade")
    (model / "bank" / "model.json").write_text('{"format": "colon')
    desk.predict(model, **trained.tables).refused("bank's part", "damaged")
    shutil.rmtree(model / "bank")
    desk.predict(model, **trained.tables).refused("part")
    desk.predict(desk / "nowhere", **trained.tables).refused("no model in")
