"""BibTeX entries for methods, datasets and mvbench itself."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from urllib.parse import quote

from mvbench.registry.specs import Citation
from mvbench.render.text import escape_latex
from mvbench.store.names import make_file_stem

_STOP_WORDS = ("a", "an", "the", "on", "multi-view", "multiview", "deep")
_VENUE_FIELDS = {"article": "journal", "inproceedings": "booktitle", "misc": "howpublished"}


def make_cite_key(citation: Citation) -> str:
    """Return a key such as `kumar2011coregularized`. Methods from one paper have the same key."""
    first_author = citation.authors[0] if citation.authors else ""
    surname = first_author.removesuffix(" et al.").split(",")[0].split()[-1:]
    words = [word for word in citation.title.split() if word.lower() not in _STOP_WORDS][:1]
    text = unicodedata.normalize("NFKD", "".join([*surname, str(citation.year or ""), *words]))
    return re.sub("[^a-z0-9]", "", text.lower()) or make_file_stem(str(citation))


def format_bibliography(citations: Iterable[Citation], credits: Mapping[str, str]) -> str:
    """Return BibTeX for each distinct paper in `citations` and each dataset in `credits`."""
    entries = {make_cite_key(citation): format_paper_entry(citation) for citation in citations}
    for name, credit in sorted(credits.items()):
        entries[_make_dataset_key(name)] = format_dataset_entry(name, credit)
    return "\n\n".join(entries.values()) + "\n"


def format_paper_entry(citation: Citation) -> str:
    fields = {
        "author": " and ".join(map(_format_author, citation.authors)),
        "title": _escape_field(citation.title),
        _VENUE_FIELDS[citation.kind]: _escape_field(citation.venue),
        "volume": _escape_field(citation.volume),
        "number": _escape_field(citation.number),
        "pages": _escape_field(citation.pages).replace("-", "--"),
        "year": str(citation.year or ""),
        "doi": _quote_url(citation.doi),
        "note": "" if citation.authors else "The authors are not known",
    }
    return _format_entry(make_cite_key(citation), fields, citation.kind)


def _make_dataset_key(name: str) -> str:
    return make_file_stem(f"data-{name}")


def format_dataset_entry(name: str, credit: str) -> str:
    title, note = _escape_field(f"The {name} dataset"), _escape_field(credit.rstrip("."))
    return _format_entry(_make_dataset_key(name), {"title": title, "note": note})


def format_mvbench_entry(repository: str = "") -> str:
    """Return the BibTeX entry that cites mvbench, with `repository` as its URL."""
    fields = {
        "author": "{The mvbench contributors}",
        "title": "mvbench: The Benchmark Suite for Multi-View Clustering",
        "note": f"Version {version('mvbench')}",
        "url": _quote_url(repository),
    }
    return _format_entry("mvbench", fields)


def _format_author(name: str) -> str:
    """Format `name` for BibTeX, which would parse a trailing suffix such as III as the surname."""
    if suffix_match := re.fullmatch(r"(.+) (\S+) (II|III|Jr\.)", name):
        name = f"{suffix_match[2]}, {suffix_match[3]}, {suffix_match[1]}"
    return _escape_field(name).replace(" et al.", " and others")


def _quote_url(text: str) -> str:
    """Percent-encode `text`. BibTeX styles print URLs verbatim, so LaTeX escapes do not work."""
    return quote(text, safe="/:()?=&")


def _format_entry(name: str, fields: dict[str, str], entry_type: str = "misc") -> str:
    if not fields.get("author"):
        fields["key"] = _escape_field(name)
    # A second pair of braces preserves the capitalisation of the title.
    fields["title"] = f"{{{fields['title']}}}"
    lines = "".join(f"  {key} = {{{value}}},\n" for key, value in fields.items() if value)
    return f"@{entry_type}{{{name},\n{lines}}}"


def _escape_field(text: str) -> str:
    """Escape `text`. Braces become commands, because BibTeX counts them even after a backslash."""
    escaped = escape_latex(text)
    return escaped.replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
