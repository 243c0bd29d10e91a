"""Loading of a user's file or directory as a `Dataset`, with verified suggestions on failure."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from mvbench.data.dataset import Dataset, build_dataset
from mvbench.data.readers.formats.archive import Extractor
from mvbench.data.readers.formats.directory import MANIFEST_NAME, is_directory_archive, read_tables
from mvbench.data.readers.formats.validation import report_memory_error
from mvbench.data.readers.inference.pipeline import interpret_tables
from mvbench.data.readers.manifest import build_file_entries, format_manifest, load_file_settings
from mvbench.data.readers.parsed_dataset import ParsedDataset
from mvbench.data.readers.settings import FileSettings, SettingRequiredError
from mvbench.data.readers.source_table import SourceTable
from mvbench.errors import InputError, make_lookup_error

_MAX_SUGGESTED_SETTINGS = 3
_MAX_SUGGESTIONS = 4


def read_path(path: Path, **cli_settings: Any) -> Dataset:
    """Return the dataset at `path`, read with the file settings `cli_settings`."""
    with report_memory_error(path):
        try:
            return build_dataset(_parse_path(path, cli_settings))
        except InputError as error:
            raise _add_suggestions(path, cli_settings, error) from None


@report_memory_error("the MATLAB file")
def read_matlab(source: Path | BinaryIO, settings: FileSettings) -> ParsedDataset:
    """Parse the views and labels of a MATLAB file, without transforming its values.

    Parameters
    ----------
    source : Path or binary file object
        The `.mat` file.
    settings : FileSettings
        The variables to read. Those that it does not name are inferred.

    Returns
    -------
    ParsedDataset
        The `views` by name, and the `labels`.

    Raises
    ------
    InputError
        If the file is unreadable or too large, or its variables are ambiguous.
    """
    from mvbench.data.readers.formats.matlab import read_matlab_tables

    return interpret_tables(read_matlab_tables(source, settings), settings)


@report_memory_error("the directory")
def draft_manifest(directory: Path, **cli_settings: Any) -> str:
    """Return the `dataset.toml` that reproduces how `directory` is read with `cli_settings`.

    If it cannot be read, the draft has the error and the candidate settings as comments.
    """
    per_file_keys = ("views", "samples", "kinds")
    global_settings = {k: v for k, v in cli_settings.items() if k not in per_file_keys}
    try:
        parsed = _parse_path(directory, cli_settings)
        inferred = dict(parsed.inferred_settings)
        if inferred.get("labels") in {table.name for table in parsed.tables}:
            del inferred["labels"]
        return format_manifest(_describe_files(parsed), inferred | global_settings)
    except InputError as error:
        if suggestions := _find_suggestions(directory, cli_settings, error):
            files = _describe_files(_parse_path(directory, cli_settings | suggestions[0]))
        else:
            paths = sorted(path for path in directory.iterdir() if path.name[0] not in ".~")
            files = {path.name: {"role": "view", "samples": "rows"} for path in paths}
        return format_manifest(files, cli_settings, str(error), suggestions)


def _describe_files(parsed: ParsedDataset) -> dict[str, dict[str, str]]:
    views = build_dataset(parsed).views
    return build_file_entries(parsed, dict(zip(views.names, views.kinds, strict=True)))


def _parse_path(path: Path, cli_settings: Mapping[str, Any]) -> ParsedDataset:
    try:
        # Tables may read their files again until `interpret_tables` returns.
        with Extractor() as extractor:
            source = extractor.extract_archive(path) if is_directory_archive(path) else path
            settings = load_file_settings(source, cli_settings)
            tables = read_tables(source, settings, extractor)
            if settings.files:
                _check_manifest_names(source, tables, settings)
            return interpret_tables(tables, settings)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}.") from None


def _check_manifest_names(path: Path, tables: list[SourceTable], settings: FileSettings) -> None:
    """Raise `InputError` if the manifest has an entry for a file that is not in `path`."""
    valid_names = {file for table in tables for file in table.files}
    valid_names |= {child.name for child in path.iterdir()}
    ignored_prefixes = tuple(f"{table.name}." for table in tables if table.role == "ignore")
    for name in settings.files.keys() - valid_names:
        if not name.startswith(ignored_prefixes):
            error = make_lookup_error("file", name, valid_names - {MANIFEST_NAME})
            raise InputError(f"{MANIFEST_NAME}: {error}")


def _find_suggestions(
    path: Path, cli_settings: dict[str, Any], original_error: InputError
) -> list[dict[str, str]]:
    """Return additions to `cli_settings` with which `path` loads without `original_error`.

    Each of the error's `choices` is tried, and extended with those of any error that it causes.
    """

    def try_choices(error: InputError, base: dict[str, str]) -> Iterator[dict[str, str]]:
        for choice in getattr(error, "choices", ()):
            key, value = choice.split("=", 1)
            suggestion = base | {key: value}
            # An orientation that only loads without the labels is probably the wrong one.
            is_implausible = suggestion.get("labels") == "none" and "samples" in suggestion
            is_already_set = key in base or cli_settings.get(key) == value
            if is_implausible or is_already_set or len(suggestion) > _MAX_SUGGESTED_SETTINGS:
                continue
            try:
                build_dataset(_parse_path(path, cli_settings | suggestion))
                yield suggestion
            except InputError as next_error:
                yield from try_choices(next_error, suggestion)

    return list(islice(try_choices(original_error, {}), _MAX_SUGGESTIONS))


def _add_suggestions(path: Path, cli_settings: dict[str, Any], error: InputError) -> InputError:
    """Return `error` with `path` and the valid suggestions that add the fewest settings."""
    suggestions = _find_suggestions(path, cli_settings, error)
    dataset_names = [
        str(path) + "".join(f":{k}={v}" for k, v in (cli_settings | suggestion).items())
        for suggestion in suggestions
        if len(suggestion) == min(map(len, suggestions))
    ]
    message = f"{path}: {error}"
    if isinstance(error, SettingRequiredError) and path.is_dir():
        has_manifest = (path / MANIFEST_NAME).is_file()
        message += f" Settings for each file can be given in {MANIFEST_NAME}"
        message += "." if has_manifest else ", which `mvbench info DIRECTORY --write-toml` drafts."
    return InputError(f"{message} Use {' or '.join(dataset_names)}" if dataset_names else message)
