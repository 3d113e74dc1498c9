"""No overlap, no answer."""

import pytest
from helpers import cohort, quick_fit
from numpy.testing import assert_allclose

DETERMINED = {
    "a level's dummy": (lambda d: d.region == "east", "'region'"),
    "a threshold": (lambda d: d.age > 65, "'age'"),
    "a threshold of a sum": (lambda d: d.age + 5 * d.bmi > 205, "'age', 'bmi'"),
    "both of two": (lambda d: d.smoker & (d.sex == "m"), "'smoker', 'sex'"),
    "a sum": (lambda d: d.age + 2 * d.bmi, "'age', 'bmi'"),
}


@pytest.mark.parametrize(("derive", "names"), DETERMINED.values(), ids=DETERMINED)
def test_a_column_that_others_determine_is_refused(derive, names):
    fitted = quick_fit(cohort(400).assign(derived=derive), "y")
    for call in (
        lambda: fitted.effects("derived"),
        lambda: fitted.effects("derived", corrected=False),
        lambda: fitted.individual_effects("derived"),
    ):
        with pytest.raises(ValueError, match=f"cannot inform 'derived.*determined by {names},"):
            call()


def test_other_columns_keep_their_effects_beside_a_determined_one(data):
    doubled = quick_fit(data.assign(east=data.region == "east"), "y", draws=500).effects("sex")
    plain = quick_fit(data, "y", draws=500).effects("sex")
    assert abs(doubled["mean"][0] - plain["mean"][0]) < (plain["upper"] - plain["lower"])[0] / 8


def test_a_change_beyond_the_training_range_is_refused_or_counted(gaussian_fit, data):
    for change in ((50, 150), 40, -40):
        with pytest.raises(ValueError, match=r"% of the rows outside the training range of 'age'"):
            gaussian_fit.effects("age", change)
    with pytest.raises(ValueError, match="outside the training range"):
        gaussian_fit.joint_effects("sex", "age", {"age": (0, 50)})
    beyond = data.age + 10 > data.age.max()
    table = gaussian_fit.effects("age", 10, by="sex")
    assert_allclose(table["outside"], beyond.groupby(data.sex).mean())
    assert_allclose(gaussian_fit.individual_effects("age", 10)["outside"], beyond)


def test_an_empty_cell_and_a_stratum_without_exposed_rows_are_refused(data):
    rows = data[~(data.smoker & (data.region == "west"))]
    fitted = quick_fit(rows, "y")
    with pytest.raises(ValueError, match="cannot inform 'smoker: True vs False with region: west"):
        fitted.joint_effects("smoker", "region")
    with pytest.raises(ValueError, match=r"in the stratum 'west'.*merge strata"):
        fitted.effects("smoker", by="region")
    assert len(fitted.joint_effects("smoker", "region", {"region": ("east", "north")}))
    assert len(fitted.effects("smoker", by="smoker")) == 2


def test_too_few_rows_to_adjust_leave_only_the_models_own_figure():
    few = cohort(12)
    fitted = quick_fit(few.join(cohort(12, 1).add_suffix("2")), "y")
    with pytest.raises(ValueError, match=r"12 rows are too few.*corrected=False"):
        fitted.effects("age")
    assert len(fitted.effects("age", corrected=False)) == 1
