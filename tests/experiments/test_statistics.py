import pytest

from openhail_core.experiments.results import Results
from openhail_core.experiments.statistics import mean_interval, summarise


def test_an_interval_uses_students_t():
    # The standard error is 1 / √3, and t is 4.303 at two degrees of freedom.
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 2.4841, 2 + 2.4841), abs=1e-4)
    assert mean_interval([7]) == (7, None, None)


def test_differences_are_paired_on_the_seeds_that_both_finished():
    rewards = {"base": [-100, -300, None, -900], "new": [-90, -290, 5000, None]}
    rows = [
        {"variation": "v", "controller": controller, "seed": seed, "reward": reward}
        for controller, own in rewards.items()
        for seed, reward in enumerate(own)
    ]

    base, new = summarise(Results.model_construct(baseline="base", rows=rows))

    assert (base["episodes"], base["pairs"], base["difference"]) == (3, 0, None)
    assert (new["episodes"], new["mean"], new["pairs"]) == (3, 1540, 2)
    assert (new["difference_low"], new["difference"], new["difference_high"]) == (10, 10, 10)
    assert new["relative"] == 10 / 200
