"""A table, and its forms as HTML, CSV and LaTeX. In each of them, names stay text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

_NUMBER = re.compile(r"[+-]?\d*\.?\d+(e[+-]?\d+)?%?", re.IGNORECASE)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
# What a spreadsheet would turn into a number, a date or a truth value.
_CONVERTED = re.compile(
    r"\s*([\d.(]|true$|false$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d+$)",
    re.IGNORECASE,
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # They would join a `\\` before them.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "✓": r"$\surd$",
        "ρ": r"$\rho$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "↓": r"$\downarrow$",
        "α": r"$\alpha$",
        "γ": r"$\gamma$",
        "λ": r"$\lambda$",
    }
)


@dataclass(frozen=True)
class Table:
    """The first `names` cells of a row say what it is. A cell may have several lines."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    aid: str = ""
    names: int = 1

    def html(self) -> str:
        def line(cells: Sequence[object], headings: int) -> str:
            tags = ("th" if index < headings else "td" for index in range(len(cells)))
            parts = (f"<{t}>{escape(str(c))}</{t}>" for t, c in zip(tags, cells, strict=True))
            return f"<tr>{''.join(parts)}</tr>"

        head = f"<thead>{line(self.columns, len(self.columns))}</thead>" if self.columns else ""
        body = "".join(line(row, self.names) for row in self.rows)
        return f"<table>{head}<tbody>{body}</tbody></table>"

    def csv(self, source: str) -> bytes:
        """A last column has `source` in the first row, and its first sentence in the others."""
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        if self.columns:
            writer.writerow(_spreadsheet_cell(name, True) for name in (*self.columns, "Source"))
        for number, row in enumerate(self.rows):
            cells = enumerate((*row, source.partition(". ")[0] if number else source))
            writer.writerow(_spreadsheet_cell(cell, index < self.names) for index, cell in cells)
        return text.getvalue().encode("utf-8-sig")  # Without its mark, Excel misreads UTF-8.

    def latex(self, caption: str) -> bytes:
        def line(cells: Sequence[object]) -> str:
            return " & ".join(map(_latex_cell, cells)) + r" \\"

        width = max(map(len, (self.columns, *self.rows)))
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{' '.join(caption.split()).translate(_LATEX)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * width}}}",
            r"\toprule",
            *([line(self.columns), r"\midrule"] if self.columns else []),
            *map(line, self.rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join([*lines, ""]).encode()


def _spreadsheet_cell(cell: object, is_name: bool) -> str:
    """A leading apostrophe keeps text from being computed or converted."""
    text = "" if cell is None else " ".join(str(cell).split())
    is_formula = _FORMULA.match(text) and (is_name or not _NUMBER.fullmatch(text))
    return f"'{text}" if is_formula or (is_name and _CONVERTED.match(text)) else text


def _latex_cell(cell: object) -> str:
    lines = [line.translate(_LATEX) for line in str(cell).splitlines()]
    if len(lines) < 2:
        return "".join(lines)
    return r"\begin{tabular}[t]{@{}l@{}}" + r" \\ ".join(lines) + r"\end{tabular}"
