"""Imputation of the inputs of absent views, which the paper does not cover."""

import torch

from mvbench.toolkit.linear_start import fit_ridge
from mvbench.toolkit.nn.inputs import ViewBatch, concatenate_views
from mvbench.toolkit.nn.training import to_array

_RIDGE = 0.1


def impute_by_regression(batch: ViewBatch, training: ViewBatch) -> None:
    """Fill the absent rows of `batch` in place, by ridge regression on the other views.

    The regression is fitted on `training`. The rows stay marked as absent, so the reconstruction
    and pair losses ignore them.
    """
    if batch.present is None:
        return
    width = batch.values.shape[2]
    inputs = concatenate_views(batch.values).clone()
    for view, is_present in enumerate(batch.present[..., 0] > 0):
        if is_present.all():
            continue
        rows = slice(None) if training.present is None else training.present[view, :, 0] > 0
        predictors = to_array(concatenate_views(training.mask_absent(training.values))[rows]).copy()
        predictors[:, view * width : (view + 1) * width] = 0
        weights = fit_ridge(predictors, to_array(training.values[view, rows]), _RIDGE)
        coefficients = torch.from_numpy(weights).to(inputs.device)
        batch.values[view, ~is_present] = inputs[~is_present] @ coefficients
