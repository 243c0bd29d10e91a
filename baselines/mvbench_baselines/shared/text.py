"""Detection of text views, which graph methods compare by cosine, as their authors advise."""

from scipy import sparse

from mvbench import Views


def detect_text_views(views: Views) -> list[bool]:
    """Return whether each view is text: sparse counts or a sparse graph.

    Dense counts, such as histograms, are not text.
    """
    return [
        kind in ("counts", "graph") and sparse.issparse(view)
        for view, kind in zip(views, views.kinds, strict=True)
    ]
