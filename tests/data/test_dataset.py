import numpy as np
import pytest

from mvbench import Dataset, InputError, Survival, Views
from mvbench.data.description import DatasetDescription
from mvbench.data.variants import make_variant

PRESENT = np.array([[1, 1], [1, 0], [1, 1], [0, 1]])
VIEWS = Views.of([np.arange(8.0).reshape(4, 2), np.ones((4, 3))], present=PRESENT)
SURVIVAL = Survival(time=[5, 6, 7, 8], event=[1, 0, 0, 1])


def test_view_selection_subsets_survival_and_annotations():
    cohort = Dataset(views=VIEWS, survival=SURVIVAL, annotations={"site": list("abcd")})
    subset = make_variant(cohort, {"views": "view2"})
    assert subset.ids.tolist() == [1, 3, 4]
    assert subset.survival.time.tolist() == [5, 7, 8]
    assert subset.survival.event.tolist() == [True, False, True]
    assert subset.annotations["site"].tolist() == list("acd")
    description = DatasetDescription.from_dataset(subset)
    assert (description.survival_events, description.annotations) == (2, ["site"])


def test_checksum_includes_survival_and_excludes_annotations():
    base_checksum = Dataset(views=VIEWS).checksum
    assert Dataset(views=VIEWS, annotations={"site": list("abcd")}).checksum == base_checksum
    others = [Survival([5, 6, 7, 9], [1, 0, 0, 1]), Survival([5, 6, 7, 8], [1, 1, 0, 1])]
    checksums = {
        Dataset(views=VIEWS, survival=survival).checksum for survival in [SURVIVAL, *others]
    }
    assert len(checksums - {base_checksum}) == 3


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, -2, 3, 4], [0, 1, 0, 1], "time at row 2 is -2"),
        ([1, 2, np.inf, 4], [0, 1, 0, 1], "time at row 3 is inf"),
        ([1, 2, 3, 4], [1, 2, 1, 2], "event at row 2 is 2"),
        ([1, 2, 3, 4], ["dead"] * 4, "must be numbers"),
        ([1, 2, 3, 4], [0, 1], r"`time` has shape \(4,\) and `event` has shape \(2,\)"),
        ([1, 2], [0, 1], "4 rows, but the survival times"),
    ],
)
def test_invalid_survival_raises(time, event, message):
    with pytest.raises(InputError, match=message):
        Dataset(views=VIEWS, survival=Survival(time, event))


def test_annotation_length_is_validated():
    with pytest.raises(InputError, match="values of 'site'"):
        Dataset(views=VIEWS, annotations={"site": ["a"]})
