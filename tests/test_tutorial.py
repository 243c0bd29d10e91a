"""The tutorial notebook runs, and the paper that it writes compiles."""

import shutil
import subprocess
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient


@pytest.mark.skipif(not all(map(shutil.which, ("pdflatex", "pdftotext"))), reason="It needs LaTeX")
def test_notebook_runs_and_compiles_a_pdf(monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").absolute()))
    notebook = nbformat.read(Path(__file__).parents[1] / "docs/paper.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    tables = [out.data["text/html"] for out in outputs if out.output_type == "execute_result"]
    assert len(tables) == 8 and all("<table>" in table for table in tables)
    assert "No check failed" in tables[1] and not any("failed" in table for table in tables[2:])

    log = Path("paper/main.log").read_text(errors="replace")
    assert [
        word for word in ("undefined", "Overfull", "too large", "multiply") if word in log
    ] == []
    text = subprocess.check_output(["pdftotext", "-layout", "paper/main.pdf", "-"], text=True)
    for expected in ("CCA (2009) [", "Tandem (ours)", "Chaudhuri", "Table 8", "Figure 5"):
        assert expected in text
