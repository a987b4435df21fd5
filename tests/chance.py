"""For statistics of protocols whose rounding and noise come from secrets that no seed controls.

A tolerance tight enough to catch a fault is sometimes missed by chance, but a fault misses it every
time. Never put this on a test of something that must always hold.
"""

import pytest

by_chance = pytest.mark.flaky(reruns=3, only_rerun="AssertionError")
