"""Fails if a bundled method's labels changed while its revision did not.

    python .ci/check_revisions.py [BASE] [--methods A,B]

Installs the commit BASE and the working tree side by side, and fits both on this machine, because
labels do not repeat across processors. BASE defaults to the last commit that published results.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

REPOSITORY = Path(__file__).parents[1]
FIT_SCRIPT = Path(__file__).with_name("fit_revision_cases.py")
SOURCE_PATHS = ["mvbench", "plugins", "baselines"]
BUILD_PATHS = [*SOURCE_PATHS, "datasets", "pyproject.toml", "README.md", "LICENSE"]
# Module constants above this are the sizes at which methods switch to their large-input paths.
# Those paths need 1,200 rows, and the large cases have more.
LOWERED_THRESHOLD = 1200
CONSTANT_PATTERN = re.compile(r"^(_?[A-Z_]+ = )(\d[\d_]*)$", re.MULTILINE)
# Otherwise glibc maps fresh pages for each large tensor.
REUSE_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}

type Results = dict[str, dict]
"""By method: its `revision`, and a digest of its `labels` in each case."""


def run_git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", *arguments], cwd=REPOSITORY)


def install_commit(commit: str | None, directory: Path) -> Path:
    """Install `commit`, or the working tree if it is None, and return the import path."""
    source = REPOSITORY
    if commit:
        directory.mkdir()
        source, archive = directory / "source", directory / "source.tar"
        archive.write_bytes(run_git("archive", commit, *BUILD_PATHS))
        shutil.unpack_archive(archive, source)
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    command = [sys.executable, "-m", "pip", "install", *options, "--target", directory / "site"]
    subprocess.run([*command, source], check=True)
    return directory / "site"


def copy_with_lowered_thresholds(import_path: Path) -> Path:
    def lower_constant(match: re.Match[str]) -> str:
        return f"{match[1]}{min(int(match[2]), LOWERED_THRESHOLD)}"

    copy = import_path.with_name("lowered")
    shutil.copytree(import_path, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (*copy.glob("mvbench/toolkit/**/*.py"), *copy.glob("mvbench_*/**/*.py")):
        path.write_text(CONSTANT_PATTERN.sub(lower_constant, path.read_text("utf-8")), "utf-8")
    return copy


def fit_cases(import_path: Path, case_group: str, methods: str) -> Results:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    output = subprocess.check_output(
        [sys.executable, FIT_SCRIPT, case_group, methods],
        cwd=import_path.parent,
        env=os.environ | threads | REUSE_FREED_MEMORY | {"PYTHONPATH": str(import_path)},
    )
    return json.loads(output)


def fit_commit(commit: str | None, directory: Path, methods: str) -> Results:
    import_path = install_commit(commit, directory)
    results = fit_cases(import_path, "small", methods)
    for name, large in fit_cases(
        copy_with_lowered_thresholds(import_path), "large", methods
    ).items():
        results[name]["labels"] |= large["labels"]
    return results


def find_errors(base: Results, head: Results) -> list[str]:
    """Return a message for each method of `head` that needs a higher revision."""
    errors = []
    for name, current in head.items():
        revision, labels = current["revision"], current["labels"]
        if revision is None:
            errors.append(f"{name} declares no revision.")
        elif name in base:
            # Code from before revisions were declared is revision 1.
            base_revision, base_labels = base[name]["revision"] or 1, base[name]["labels"]
            changed = [
                case for case in labels if base_labels.get(case, labels[case]) != labels[case]
            ]
            if revision < base_revision:
                errors.append(f"{name} has revision {revision}; expected at least {base_revision}.")
            elif revision == base_revision and changed:
                errors.append(
                    f"{name} gives other labels in the cases {', '.join(changed)}. "
                    f"Raise its revision from {revision}, or undo the change."
                )
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("base", nargs="?", help="a commit; by default the last to publish results")
    parser.add_argument("--methods", default="", help="only these, separated by commas")
    arguments = parser.parse_args()
    base = (
        arguments.base
        or run_git("log", "-1", "--format=%h", "--", "reports/results").decode().strip()
    )
    if not run_git("diff", "--name-only", base, "--", *SOURCE_PATHS):
        print(f"No source file has changed since {base}.")
        return 0
    with TemporaryDirectory() as directory, ThreadPoolExecutor(2) as executor:
        directories = [Path(directory, side) for side in ("base", "head")]
        fit = partial(fit_commit, methods=arguments.methods)
        base_results, head_results = executor.map(fit, [base, None], directories)
    errors = find_errors(base_results, head_results)
    case_count = sum(len(result["labels"]) for result in head_results.values())
    print(
        f"Compared {len(head_results)} methods with {base}, in {case_count} cases.",
        *errors,
        sep="\n",
    )
    return bool(errors)


if __name__ == "__main__":
    sys.exit(main())
