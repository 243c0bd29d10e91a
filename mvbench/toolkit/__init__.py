"""Building blocks for clustering methods. External plugins may use all of them."""
