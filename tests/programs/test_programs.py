"""An external program as a method."""

import json
import shutil
import sys
import tempfile
import venv
from pathlib import Path

import pytest

import mvbench

DATA = "synthetic:samples=90:noise=0.01"
needs_octave = pytest.mark.skipif(not shutil.which("octave"), reason="Octave is not installed")


def replace_in_file(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.fixture
def program():
    mvbench.new("external", program=True)
    return "external/external.toml"


def test_the_example_passes_the_contract(program):
    mvbench.check(program).assert_passed()
    assert mvbench.info(program)["settings"]["restarts"] == 5


def test_a_script_runs_in_its_virtualenv_and_reruns_after_an_edit(program):
    venv.create("external/.venv", symlinks=True)
    replace_in_file(program, '"python3"', '".venv/bin/python"')
    checks = (
        "import importlib.util, os\n"
        "assert '.venv' in sys.prefix and not importlib.util.find_spec('numpy')\n"
        "assert os.listdir() == ['train.py'] and 'MVBENCH_DATA' not in os.environ\n"
        "open('checkpoint', 'w')\n"
    )
    replace_in_file("external/train.py", "views, labels_file", checks + "views, labels_file")
    runs = mvbench.compare(f"{program}:restarts=8", DATA, seeds=2, jobs=1).runs
    assert [run.metrics["acc"] for run in runs] == [1, 1] and runs[0].cpu_seconds > 0.01
    assert mvbench.compare(f"{program}:restarts=8", DATA, seeds=1).runs[0].cached
    replace_in_file("external/train.py", "map(str, labels)", "map(str, sorted(labels))")
    assert mvbench.compare(f"{program}:restarts=8", DATA, seeds=1).runs[0].metrics["acc"] < 0.5


@needs_octave
@pytest.mark.parametrize("takes_sparse", ["false", "true"])
def test_octave_reads_a_cell_array_and_writes_a_mat_file(takes_sparse):
    Path("code").mkdir()
    Path("code/farthest.m").write_text(
        "function labels = farthest(X, k)\n"
        "  Z = full([X{:}]); D = sum((Z - Z(randi(rows(Z)), :)) .^ 2, 2);\n"
        "  for c = 2:k\n"
        "    [~, far] = max(min(D, [], 2)); D(:, c) = sum((Z - Z(far, :)) .^ 2, 2);\n"
        "  end\n  [~, labels] = min(D, [], 2);\nend\n"
    )
    script = (
        "addpath('code'); rand('seed', {seed}); load('{views}'); assert(rows(X{1}) == 90); "
        "labels = farthest(X, {clusters}); save('-v7', '{labels}', 'labels')"
    )
    Path("farthest.toml").write_text(
        f'command = ["octave", "--no-gui", "--norc", "--eval", "{script}"]\n'
        f'files = ["code"]\nviews = "mat"\nlabels = "mat"\ntakes_sparse = {takes_sparse}\n'
    )
    [run] = mvbench.compare("farthest.toml", DATA, seeds=1).runs
    assert (run.error, run.metrics.get("acc")) == (None, 1)


def test_npz_input_has_ordered_views_and_the_presence_mask():
    Path("count.py").write_text(
        "import sys, numpy as np\narrays = np.load(sys.argv[1])\n"
        "assert sorted(arrays)[1:] == [f'view{v:02}' for v in range(1, 12)]\n"
        "np.save(sys.argv[2], arrays['present'].all(axis=1)[:, None])\n"
    )
    Path("count.toml").write_text(
        f'command = ["{sys.executable}", "count.py", "{{views}}", "{{labels}}"]\n'
        'files = ["count.py"]\nviews = "npz"\nlabels = "npy"\n[about]\nmissing_views = true\n'
    )
    data = mvbench.load_dataset("synthetic:samples=60:views=11:missing=0.5")
    [run] = mvbench.compare("count.toml", data, seeds=1).runs
    assert (run.predicted_labels() == data.views.present.all(axis=1)).all()


@pytest.mark.parametrize(
    ("old", "new", "status", "cause"),
    [
        ("rng = random", "sys.exit(4); rng = random", "failed", "exited with status 4"),
        ("Path(labels_file)", "Path('elsewhere')", "failed", "wrote no {labels} file"),
        ("map(str, labels)", "['label', '1']", "failed", "of numbers only"),
        ("rng = random", "import time; time.sleep(60); rng = random", "timeout", "after 1 s"),
    ],
)
def test_a_program_failure_is_recorded_with_its_cause(program, old, new, status, cause):
    replace_in_file("external/train.py", old, new)
    [run] = mvbench.compare(program, DATA, seeds=1, timeout=1 if status == "timeout" else 60).runs
    assert run.status == status and cause in run.error


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('views = "csv"', 'views = "xls"', "'xls'"),
        (', "{restarts}"', "", "must have {restarts}"),
        ('files = ["train.py"]', 'files = ["../train.py"]', "below this file's directory"),
        ("summary =", "sumary =", "Did you mean 'summary'"),
        ("command =", "command", "external.toml"),
    ],
)
def test_an_invalid_declaration_is_reported(cli, program, old, new, message):
    replace_in_file(program, old, new)
    result = cli("compare", "--methods", program, "--datasets", DATA)
    assert result.exit_code == 2 and message in result.stderr


def test_a_pack_never_runs_a_program(program, install):
    install(
        "wrapped",
        "from mvbench import MethodSpec, hookimpl\n@hookimpl\ndef mvbench_register(register):\n"
        f"    register(MethodSpec(name='wrapped', target='{Path(program).absolute()}'))\n",
    )
    sentinel = Path("executed").absolute()
    replace_in_file("external/train.py", "rng = random", f"open('{sentinel}', 'w'); rng = random")
    packs = mvbench.pack(mvbench.compare([program, "wrapped"], DATA, seeds=1), to="packs")
    sentinel.unlink()
    assert mvbench.verify(packs, rerun=9).counts["rescored"] == 2
    mvbench.report(packs, site="site")
    assert not sentinel.exists()


@pytest.mark.parametrize(
    ("fault", "status"),
    [("time.sleep(60)", "timeout"), ("os.kill(os.getppid(), signal.SIGKILL)", "failed")],
)
def test_a_killed_fit_leaves_no_views_in_tmpdir(program, monkeypatch, fault, status):
    (temp_directory := Path("temp").absolute()).mkdir()
    monkeypatch.setenv("TMPDIR", str(temp_directory))
    monkeypatch.setattr(tempfile, "tempdir", str(temp_directory))
    report = f"print(len(list(Path('{temp_directory}').rglob('view1.csv'))), flush=True)"
    replace_in_file(
        "external/train.py",
        "rng = random",
        f"import os, signal, time; {report}; {fault}; rng = random",
    )
    timeout = 2 if status == "timeout" else 60
    results = mvbench.compare(program, DATA, seeds=2, jobs=1, timeout=timeout)
    assert [run.status for run in results.runs] == [status, status]
    # The second fit finds only its own views, so the first fit's were deleted.
    assert [results.store.get_log_path(run).read_text().split()[-1] for run in results.runs] == [
        "1"
    ] * 2
    assert not list(temp_directory.iterdir())


@pytest.mark.parametrize(
    ("arguments", "edited"),
    [
        (["./train.py", "{base}/a/count.txt"], "a/train.py"),
        (["../b/train.py", "{base}/a/count.txt"], "b/train.py"),
        ([sys.executable, "{base}/b/train.py", "{base}/a/count.txt"], "b/train.py"),
        (["./train.py", "--count={base}/b/count.txt"], "b/count.txt"),
        (["./train.py", "{base}/b/count.txt", "addpath('{base}/c');"], "c/helper.m"),
    ],
)
def test_an_edit_to_a_file_that_the_command_names_is_refitted(arguments, edited):
    source = (
        f"#!{sys.executable}\nimport sys\n"
        "count = int(open(sys.argv[1].removeprefix('--count=')).read()) + 0\n"
        "open(sys.argv[-3], 'a').write('started')\n"
        "open(sys.argv[-1], 'w').write(' '.join(str(row % count) for row in range(90)))\n"
    )
    for directory in map(Path, "abc"):
        directory.mkdir()
        for name, text in {"train.py": source, "count.txt": "2", "helper.m": "2"}.items():
            (directory / name).write_text(text)
        (directory / "train.py").chmod(0o755)
    command = [text.format(base=Path.cwd()) for text in (*arguments, "{base}/progress.txt")]
    Path("a/p.toml").write_text(
        f"command = {json.dumps([*command, '{views}', '{labels}'])}\n"
        'files = []\nviews = "npz"\nlabels = "txt"\n'
    )

    def run_program():
        runs = mvbench.compare("a/p.toml", DATA, seeds=2, jobs=1).runs
        return {(len(set(run.predicted_labels())), run.cached) for run in runs}

    assert [run_program(), run_program()] == [{(2, False)}, {(2, True)}]
    replace_in_file(edited, *(("+ 0", "+ 1") if edited.endswith(".py") else ("2", "3")))
    assert run_program() == {(2 if edited.endswith(".m") else 3, False)}
