"""SingleB and Spectral."""

from mvbench_baselines.spectral_single.method import SpectralSingle as SpectralSingle
