"""k-means."""

from mvbench_baselines.kmeans_concat.method import KMeansConcat as KMeansConcat
