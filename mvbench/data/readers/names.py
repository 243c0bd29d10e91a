"""Predicates that recognise conventional names of labels, ids, samples, features and metadata."""

import re
from collections.abc import Callable
from functools import lru_cache

_LABEL_PATTERN = re.compile(
    r"((true|truth|gt|ground ?truth|class|cluster|all) ?)?labels?( ?(true|all|id))?"
    r"|(ground|gnd)? ?truths?|gt|gnd|(true ?)?class(es)?( ?ids?)?|targets?|y ?true|true ?y"
)
_WEAK_LABEL_PATTERN = re.compile(
    r"(y|l|labs?|gts|grps?|groups?|categor(y|ies)|cell ?types?|.*(labels?|truth))( ?\d+)?"
    r"|subtypes?|diagnos[ie]s|(gt|gnd) ?\d+|(gt|gnd|y|labels?) .*"
)
_LABEL_INFO_PATTERN = re.compile(r"\b(names?|meanings?|num|n|counts?|sizes?)\b")
_SAMPLE_NOUNS = (
    "sample|subject|patient|participant|individual|person|specimen|customer|client|user|cell|case"
    "|item|record|row|doc|document|obs|observation|animal|mouse|donor|product|image|file|instance"
)
_ID_PATTERN = re.compile(
    r"(.* )?(ids?|uid|uuid|identifier|barcodes?)|id \D*"
    rf"|({_SAMPLE_NOUNS}) ?(id|name|no|nr|number|code)s?"
)
_WEAK_ID_PATTERN = re.compile(
    rf"({_SAMPLE_NOUNS}|name|key|code|accession)s?|index|idx|no|nr|number|pid|eid"
)
_FEATURE_NOUNS = (
    "gene|probe|probeset|protein|peptide|transcript|mi ?rna|metabolite|peak|cpg|snp|otu|asv|taxon"
    "|feature|variable|marker|symbol|entrez|ensembl|uniprot|locus|term"
)
# Training, validation and test.
SPLIT_PATTERNS = [
    re.compile(r"(?i:train(ing)?|(trn|tr)(?=_?\d*$))|^tr(?=[_A-Z])"),
    re.compile(r"(?i:valid(ation)?|val|tune)|(?<=^X)V(?=\d)"),
    re.compile(r"(?i:test(ing)?|(tst|te)(?=_?\d*$))|^te(?=[_A-Z])"),
]


@lru_cache(maxsize=2**16)
def _normalise_name(name: str) -> str:
    """Return `name` as lower-case words: `SampleID` and `Sample.Id` both become `sample id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_label_name(name: str) -> bool:
    return bool(_LABEL_PATTERN.fullmatch(_normalise_name(name)))


def is_label_like(name: str) -> bool:
    words = _normalise_name(name)
    is_weak_match = _WEAK_LABEL_PATTERN.fullmatch(words) and not _LABEL_INFO_PATTERN.search(words)
    return bool(is_weak_match) or is_label_name(name)


def is_id_name(name: str) -> bool:
    return bool(_ID_PATTERN.fullmatch(_normalise_name(name))) and not is_label_name(name)


def is_id_like(name: str) -> bool:
    return bool(_WEAK_ID_PATTERN.fullmatch(_normalise_name(name))) or is_id_name(name)


def make_name_matcher(pattern: str) -> Callable[[str], bool]:
    """Return a predicate for names that match `pattern` in full, as space-separated lower case."""
    compiled = re.compile(pattern)
    return lambda name: bool(compiled.fullmatch(_normalise_name(name)))


# The header that pandas or R gives to a table's row names.
is_unnamed = make_name_matcher(r"(unnamed \d+( \d+)?)?")
is_sample_name = make_name_matcher(
    rf"(.* )?({_SAMPLE_NOUNS}|barcode)s?( ?(id|name|no|nr|number|code)s?)?"
)
is_feature_name = make_name_matcher(
    rf"(.* )?({_FEATURE_NOUNS})s?( ?(id|name|symbol)s?)?|id ref|composite element ref"
)
is_document_name = make_name_matcher(
    r"read ?me.*|notes?|about|licen[cs]e|legend|codebook|.*dictionary"
)
is_outcome_name = make_name_matcher(
    r"(.* )?(surv(ival)?|outcomes?|follow ?up|meta ?data)( .*)?|meta"
)
is_clinical_name = make_name_matcher(
    r"(.* )?(clin(ical)?|pheno(type|data)?s?|covariates?|col ?data|sample ?(info|sheet))( .*)?"
)
is_annotation_like = make_name_matcher(
    rf"(.* )?(annot(ation)?s?|anno|info(rmation)?|design|meta)( .*)?|({_SAMPLE_NOUNS})s?"
)


def is_metadata_name(name: str) -> bool:
    """Return whether a file called `name` may hold labels, outcomes or annotations."""
    predicates = (is_label_like, is_outcome_name, is_clinical_name, is_annotation_like)
    return any(predicate(strip_split_name(name)) for predicate in predicates)


def strip_split_name(name: str, split_pattern: re.Pattern[str] | None = None) -> str:
    """Return `name` without its split: `X_train` and `X_test` both become `X`."""
    split_pattern = split_pattern or next((p for p in SPLIT_PATTERNS if p.search(name)), None)
    if split_pattern is None:
        return name
    return re.sub(r"([_.-])[_.-]+", r"\1", split_pattern.sub("", name, 1)).strip("_.- ") or "data"


def make_natural_sort_key(name: str) -> list[str]:
    """Return a sort key for `name` that orders `view2` before `view10`."""
    tokens = re.split(r"(\d+)", name.lower())
    return [token.zfill(20) if token.isdecimal() else token for token in tokens]
