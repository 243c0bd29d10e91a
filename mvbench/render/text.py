"""Rendering of tables as Markdown, LaTeX, HTML and CSV, with all text escaped."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from html import escape
from itertools import starmap
from typing import Any

from tabulate import tabulate

from mvbench.render.table import Entry, Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_FORMULA = re.compile(r"(?![+-]\d*\.?\d+$)[=+\-@\t\r]")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#]")
_MINUS = re.compile(r"(?<![^\s}])(?<!-\{\})-(?=\d+\.\d)")
_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "λ": "lambda", "σ": "sigma", "τ": "tau"}
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # Without braces, LaTeX parses a leading bracket or asterisk as an option of the preceding \\.
    | {character: "{" + character + "}" for character in "[]*"}
    | {letter: f"$\\{name}$" for letter, name in _GREEK.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "`": r"\textasciigrave{}",
        "×": r"$\times$",
        "Δ": r"$\Delta$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "¶": r"\P{}",
        "≠": r"$\neq$",
        "↓": r"$\downarrow$",
        "✓": r"$\surd$",
        "–": "--",
    }
)


def sanitise_line(text: str) -> str:
    """Replace line breaks and other control characters in `text` with spaces."""
    return _CONTROL.sub(" ", text)


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", sanitise_line(text))


def escape_latex(text: str) -> str:
    # LaTeX would join two hyphens into a dash. The NUL between them becomes {} below.
    separated = re.sub("-(?=-)", "-\0", sanitise_line(text))
    quoted = re.sub(r'"([^"]*)"', r"“\1”", separated)
    return _MINUS.sub("$-$", quoted.translate(_LATEX).replace("\0", "{}"))


def render_markdown(table: Table) -> str:
    def format_entry(entry: Entry) -> str:
        text = escape_markdown(entry.text)
        stars = "**" if entry.emphasis == "best" else "*" * entry.is_tied
        return f"{stars}{text}{stars}"

    title = [f"**{escape_markdown(table.title)}**"] if table.title else []
    flat_table = replace(table, header=table.flatten_header())
    body = _tabulate_rows(flat_table, format_entry, escape_markdown, "pipe")
    return "\n\n".join([*title, body, *map(escape_markdown, table.notes)])


def render_latex(table: Table) -> str:
    """Render `table` with booktabs, with the best value in bold and the second underlined."""

    def format_entry(entry: Entry) -> str:
        command = {"best": r"\textbf", "second": r"\underline"}.get(entry.emphasis or "")
        text = escape_latex(entry.text)
        text = rf"\textit{{{text}}}" if entry.is_tied else text
        text = f"{command}{{{text}}}" if command else text
        return rf"{text}~\cite{{{entry.cite_key}}}" if entry.cite_key else text

    # tabulate's booktabs format would escape the text again, so add the rules to its raw format.
    tabular = _tabulate_rows(table, format_entry, escape_latex, "latex_raw")
    begin, _, header, _, *body, _, end = tabular.split("\n")
    lines = [begin, r"\toprule", *_render_latex_spans(table), header]
    for section in table.sections:
        lines += [r"\midrule", *body[: len(section)]]
        del body[: len(section)]
    lines += [r"\bottomrule", end]
    title = [f"% {sanitise_line(table.title)}"] if table.title else []
    notes = [rf"\par{{\footnotesize {escape_latex(note)}}}" for note in table.notes]
    return "\n".join([*title, *lines, *notes])


def render_latex_floats(tables: Sequence[Table]) -> str:
    """Render `tables` as floats with captions and labels, scaled down to fit the line width."""
    floats = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        has_second = any(entry.emphasis == "second" for row in table.get_rows() for entry in row)
        legend = ["The best is in bold, and the next best is underlined."] * has_second
        notes = escape_latex(" ".join([*legend, *table.notes]))
        lines = [
            r"\begin{table*}[tp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{escape_latex(table.title)}.}}\smallskip",
            rf"\label{{tab:{re.sub('[^a-z0-9]+', '-', table.title.lower()).strip('-')}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            render_latex(replace(table, title="", notes=())) + "}",
            *([rf"\par\smallskip{{\scriptsize {notes}\par}}"] if notes else []),
            r"\end{table*}",
        ]
        floats.append("\n".join(lines))
    return "\n\n".join(floats)


def render_html(table: Table) -> str:
    """Render `table` as HTML without a stylesheet, for notebooks."""

    def format_entry(index: int, entry: Entry) -> str:
        tag = {"best": "b", "second": "u"}.get(entry.emphasis or "", "span")
        alignment = "left" if index < table.n_labels else "right"
        return f'<td style="text-align:{alignment}"><{tag}>{escape(entry.text)}</{tag}></td>'

    spans = "".join(
        f'<th colspan="{n}" style="text-align:center">{escape(t)}</th>'
        for t, n in table.get_spans()
    )
    header = "".join(f"<th>{escape(title)}</th>" for title in table.header)
    rows = ("".join(starmap(format_entry, enumerate(row))) for row in table.get_rows())
    head = "".join(f"<tr>{row}</tr>" for row in (spans, header) if row)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    title = f"<p><b>{escape(table.title)}</b></p>" * bool(table.title)
    notes = f"<p><small>{'<br>'.join(map(escape, table.notes))}</small></p>" * bool(table.notes)
    # The class stops Jupyter from typesetting text between dollar signs as mathematics.
    markup = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div class="tex2jax_ignore">{title}{markup}{notes}</div>'


class TableRepr:
    """A mixin that displays `build_tables()` as Markdown in `repr`, and as HTML in notebooks."""

    def build_tables(self) -> list[Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(render_markdown, self.build_tables()))

    def _repr_html_(self) -> str:
        return "\n".join(map(render_html, self.build_tables()))


def render_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Render `rows` as CSV. Text that a spreadsheet would run as a formula gets a leading `'`."""

    def escape_formula(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    columns = list(dict.fromkeys(column for row in rows for column in row))
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(escape_formula, columns))
    writer.writerows([escape_formula(row.get(column)) for column in columns] for row in rows)
    return buffer.getvalue()


def _render_latex_spans(table: Table) -> list[str]:
    cells, rules, first = [], "", 1
    for title, width in table.get_spans():
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{escape_latex(title)}}}")
        rules += rf"\cmidrule(lr){{{first}-{first + width - 1}}}" if title else ""
        first += width
    return [" & ".join(cells) + r" \\", rules] if cells else []


def _tabulate_rows(
    table: Table, format_entry: Callable[[Entry], str], escape_text: Callable[[str], str], fmt: str
) -> str:
    rows = [list(map(format_entry, row)) for row in table.get_rows()]
    header = list(map(escape_text, table.header))
    alignment = ["left" if i < table.n_labels else "right" for i in range(len(header))]
    return tabulate(rows, header, fmt, disable_numparse=True, colalign=alignment if rows else None)
