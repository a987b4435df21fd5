import polars as pl


def test_pairs_are_a_plain_join_and_replace_an_earlier_output_only_when_asked(desk, bank, telco):
    ran = desk.link("--id", "id", "--json", a=bank, b=telco).ok()
    pairs = pl.read_csv(desk / "links" / "pairs.csv", infer_schema=False)
    common = bank.join(telco, on="id", maintain_order="left")["id"].to_list()
    assert pairs.to_dict(as_series=False) == {"a_id": common, "b_id": common}
    assert ran.json["rows_linked"] == len(common)

    desk.link(a=bank, b=telco).refused("already exists", "--overwrite")
    desk.link("--overwrite", a=bank.filter(id=common[0]), b=telco).ok()
    assert (desk / "links" / "pairs.csv").read_text() == f"a_id,b_id\n{common[0]},{common[0]}\n"


def test_one_party_is_not_enough(desk, bank):
    desk.link(a=bank).refused("at least two parties")
