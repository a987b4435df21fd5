"""Made-up parties whose label depends on every party's columns."""

import numpy as np
import polars as pl


def make_customers(n: int = 1500, seed: int = 1) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """A bank, and a telco and a shop that each lack some of its customers and have others."""
    random = np.random.default_rng(seed)
    total = n + n // 10
    ids = pl.Series("id", [f"{number:07d}" for number in random.permutation(total)])
    income, calls, basket = random.normal(size=(3, total)).round(3)
    plan = random.choice(["prepaid", "monthly", "family"], total)
    signal = 0.7 * income + 1.5 * calls + 1.0 * basket + 1.2 * (plan == "prepaid") - 0.6
    bank = pl.DataFrame(
        {
            "id": ids,
            "y": (signal + 0.7 * random.logistic(size=total) > 0).astype(int),
            "income": income,
            "age": random.integers(18, 80, total),
        }
    )
    telco = pl.DataFrame({"id": ids, "calls": calls, "tariff": plan})
    shop = pl.DataFrame({"id": ids, "basket": basket})
    kept = total * 9 // 10
    return bank.head(n), *(table[random.permutation(total)[:kept]] for table in (telco, shop))
