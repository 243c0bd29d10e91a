"""t-SVD-MSC, self-representations of the views that form a tensor of low rank."""

from typing import ClassVar

import numpy as np
from scipy import fft

from mvbench import Array, Count, Matrix, Method, Positive, Views, Weight, dense
from mvbench.toolkit.eigen import compute_dense_eigenpairs
from mvbench.toolkit.kernels import compute_kernel_embedding, validate_sample_count
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.pca import reduce_views
from mvbench.toolkit.prepare import join, unit_rows

_INITIAL_PENALTY = 1e-4
_MAX_ROUNDS = 50
_TOLERANCE = 1e-4
_BLOCK_FREQUENCIES = 16


class TSVDMSC(Method):
    """Minimises the tensor nuclear norm of the stacked Z_v plus λ‖E‖₂,₁, where X_v = X_v Z_v + E_v.

    The norm takes a Fourier transform along the samples, so **rows that are sorted by class leak
    the classes**.

    Xie et al., "On Unifying Multi-view Self-Representations for Clustering by Tensor Multi-rank
    Minimization", IJCV 2018.

    Parameters
    ----------
    error_weight : float
        λ, the weight of the error in representing each sample as a combination of all samples.
    components : int or None
        The number of principal components kept of each view. None disables PCA.
    offset : float
        The value of an added constant coordinate, which keeps antipodal clusters in different
        subspaces.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    details_ : dict
        `rounds`, the number of ADMM iterations.
    """

    error_weight: Positive = 0.03
    components: Count | None = 20
    offset: Weight = 0.5

    presets: ClassVar = {
        "paper": {"preprocess": "unit", "components": None, "offset": 0.0, "error_weight": 0.2}
    }
    search_space: ClassVar = {
        "error_weight": [0.003, 0.01, 0.03, 0.1, 0.2, 1.0],
        "components": [20, 50, 100],
        "offset": [0.5, 1.0, 2.0],
    }

    def cluster(self, views: Views) -> Array:
        validate_sample_count(views.n_samples, "t-SVD-MSC")
        if self.components:
            views = reduce_views(views, self.components, self.rng_)
        # Without the constant column, antipodal clusters of centred data would share a subspace.
        constant = np.full((views.n_samples, 1), self.offset, dtype=np.float32)
        points = [_reduce_columns(unit_rows(join([unit_rows(view), constant]))) for view in views]
        spectra, rounds = compute_self_representations(points, self.error_weight)
        self.details_ = {"rounds": rounds}
        affinity = np.zeros((views.n_samples, views.n_samples), dtype=np.float32)
        for v in range(len(views)):
            affinity += abs(from_spectrum(spectra[:, v]))
        symmetric = affinity + affinity.T
        self.embedding_ = compute_kernel_embedding(symmetric, self.n_clusters, self.rng_)
        return kmeans(self.embedding_, self.n_clusters, self.rng_).labels


def compute_self_representations(points: list[Array], error_weight: float) -> tuple[Array, int]:
    """Return the spectra of the Z_v, with view v at `[:, v]`, and the number of ADMM iterations.

    Every step except the error's is linear in the rows of Z, so `points` is transformed once and Z
    never is. The two penalties stay equal, and the multipliers are stored divided by them.
    """
    n_samples, spectra = len(points[0]), list(map(to_spectrum, points))
    inverses = [np.linalg.inv(np.eye(x.shape[1]) + x.T @ x).astype(x.dtype) for x in points]
    data, offsets = np.hstack(points).T, np.cumsum([x.shape[1] for x in points])[:-1]
    errors, data_duals = np.zeros_like(data), np.zeros_like(data)
    low_rank = np.zeros((len(spectra[0]), len(points), n_samples), dtype=data.dtype)
    duals = np.zeros_like(low_rank)
    for iteration in range(1, _MAX_ROUNDS + 1):
        penalty = _INITIAL_PENALTY * 2 ** (iteration - 1)
        # Z = G − W + XᵀK, where K is also the residual of XZ from its target X − E + Y.
        residuals = np.split(data - errors + data_duals, offsets)
        for v, (spectrum, inverse) in enumerate(zip(spectra, inverses, strict=True)):
            difference = residuals[v] - spectrum.T @ (low_rank[:, v] - duals[:, v])
            residuals[v] = inverse @ difference
            low_rank[:, v] += spectrum @ residuals[v]
        raw_errors = np.vstack(residuals) + errors
        error_norms = np.linalg.norm(raw_errors, axis=0)
        errors = raw_errors * _compute_shrinkage(error_norms, error_weight / penalty)
        primal_error = float(np.square(raw_errors - errors - data_duals).sum())
        data_duals = (raw_errors - errors) / 2
        primal_error += _shrink_singular_values(low_rank, duals, 1 / penalty)
        if primal_error <= _TOLERANCE**2 * n_samples * len(points):
            break
    return low_rank, iteration


def _shrink_singular_values(tensor: Array, duals: Array, threshold: float) -> float:
    """Replace `tensor` Z + W by G, update `duals` W in place, and return ‖Z − G‖².

    G is Z + W with each frequency's singular values lowered by `threshold`.
    """
    n_views, n_samples = tensor.shape[1:]
    slices, duals = (a.reshape(-1, 2 * n_views, n_samples) for a in (tensor, duals))
    products = (slices @ slices.transpose(0, 2, 1)).astype(np.float64)
    real, imaginary = np.s_[:n_views], np.s_[n_views:]
    gram = products[:, real, real] + products[:, imaginary, imaginary]
    gram = gram + 1j * (products[:, imaginary, real] - products[:, real, imaginary])
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    singular_values = np.sqrt(np.maximum(eigenvalues, 0)) / _compute_fft_scales(n_samples)
    shrinkage = 1 - _compute_shrinkage(singular_values, threshold)
    maps = (eigenvectors * shrinkage[:, None]) @ eigenvectors.conj().transpose(0, 2, 1)
    maps = np.block([[maps.real, -maps.imag], [maps.imag, maps.real]]).astype(tensor.dtype)
    primal_error = 0.0
    for start in range(0, len(slices), _BLOCK_FREQUENCIES):
        block = slice(start, start + _BLOCK_FREQUENCIES)
        removed = maps[block] @ slices[block]
        slices[block] -= removed
        duals[block] -= removed
        primal_error += float(np.vdot(duals[block], duals[block]))
        np.multiply(removed, 0.5, out=duals[block])
    return primal_error


def _compute_shrinkage(norms: Array, threshold: float) -> Array:
    """Return the factors that reduce `norms` by `threshold`, to no less than 0."""
    return np.asarray(1 - threshold / np.maximum(norms, threshold))


def to_spectrum(matrix: Array) -> Array:
    """Return the orthonormal real Fourier transform of each column of `matrix`.

    Rows alternate between the real and the imaginary part of each frequency.
    """
    coefficients = fft.rfft(matrix, axis=0) * _compute_fft_scales(len(matrix))
    interleaved = np.stack([coefficients.real, coefficients.imag], 1)
    return interleaved.reshape(-1, matrix.shape[1]).astype(matrix.dtype)


def from_spectrum(spectrum: Array) -> Array:
    """Return the square matrix whose `to_spectrum` is `spectrum`."""
    size = spectrum.shape[1]
    scales = _compute_fft_scales(size).astype(spectrum.dtype)
    coefficients = (spectrum[::2] + 1j * spectrum[1::2]) / scales
    return np.asarray(fft.irfft(coefficients, size, axis=0))


def _compute_fft_scales(size: int) -> Array:
    """Return each frequency's orthonormal scale. One with a distinct conjugate counts twice."""
    frequencies = np.arange(size // 2 + 1)[:, None]
    return np.asarray(np.sqrt(np.where(2 * frequencies % size, 2, 1) / size))


def _reduce_columns(view: Matrix) -> Array:
    """Return a dense matrix with the row inner products of `view`, in ≤ n_samples columns."""
    if view.shape[1] <= view.shape[0]:
        return dense(view)
    # Rounding errors in float32 would appear as additional dimensions.
    view64 = view.astype(np.float64)
    eigenvalues, eigenvectors = compute_dense_eigenpairs(dense(view64 @ view64.T), view.shape[0])
    return np.asarray(eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)), dtype=np.float32)
