"""Copying of a built site to its directory, without changing files that mvbench did not write."""

from pathlib import Path

from mvbench.errors import InputError
from mvbench.files import open_output_file

MANIFEST = ".mvbench-site"


def check_directory(directory: Path, overwrite: bool) -> None:
    """Raise `InputError` before the build if `directory` has an index.html of the user's.

    `install_site` would raise it too, but only after the build. `overwrite` disables the check.
    """
    if not overwrite:
        _check_conflicts(directory, {"index.html"} - _read_manifest(directory))


def install_site(build_directory: Path, directory: Path, overwrite: bool) -> None:
    """Copy `build_directory` to `directory`, and delete stale files of an earlier build.

    Raise `InputError` if that would replace a file that mvbench did not write, unless `overwrite`
    is true.
    """
    old_files, new_files = _read_manifest(directory), _list_files(build_directory)
    if not overwrite:
        _check_conflicts(directory, new_files - old_files)
    directory.mkdir(parents=True, exist_ok=True)
    # List the files before copying them, so that an interrupted build can be rerun.
    _write_manifest(directory, old_files | new_files)
    for name in new_files:
        with open_output_file(directory / name) as file:
            file.write((build_directory / name).read_bytes())
    for name in (old_files - new_files) & _list_files(directory):
        (directory / name).unlink()
        for parent in Path(name).parents[:-1]:
            if not any((directory / parent).iterdir()):
                (directory / parent).rmdir()
    _write_manifest(directory, new_files)


def _check_conflicts(directory: Path, names: set[str]) -> None:
    for name in sorted(names - {".nojekyll"}):
        if (directory / name).exists():
            raise InputError(
                f"{directory / name} was not written by mvbench, and the site would replace it. "
                "Choose another directory, or pass --overwrite."
            )


def _list_files(directory: Path) -> set[str]:
    return {p.relative_to(directory).as_posix() for p in directory.rglob("*") if p.is_file()}


def _read_manifest(directory: Path) -> set[str]:
    path = directory / MANIFEST
    return set(path.read_text(encoding="utf-8").splitlines()) if path.exists() else set()


def _write_manifest(directory: Path, names: set[str]) -> None:
    with open_output_file(directory / MANIFEST) as file:
        file.write("".join(f"{name}\n" for name in sorted(names)).encode())
