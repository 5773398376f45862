"""What a workflow returns: a table for programs, and exhibits for people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayescheck.errors import InputError
from bayescheck.exhibits import Exhibit
from bayescheck.folders import WHOLE_RUN, text_writer, write_files
from bayescheck.report.summary import json_text
from bayescheck.report.terminal import exhibit_text, paragraph

TABLE_FILE = "table.csv"
FILES = ("report.html", "summary.json", TABLE_FILE)
SOUND = (None, "verified", "converged", "calibrated")


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    title: str
    table: pd.DataFrame
    exhibits: Sequence[Exhibit]
    verdict: str | None = None  # if the workflow judges anything
    explanation: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)  # plain values, for the JSON

    @property
    def sound(self) -> bool:
        return self.verdict in SOUND

    def csv(self) -> str:
        """The table, with any text that a spreadsheet would take for a formula kept as text."""
        table = self._flat
        for name in table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
            table[name] = table[name].astype(object).map(_inert)
        for name, values in table.select_dtypes(float).items():
            if ((values % 1 == 0) & (values.abs() < 2**53) | values.isna()).all():
                table[name] = values.astype("Int64")
        return table.rename(columns=_inert).to_csv(index=False, lineterminator="\n")

    def json(self) -> str:
        rows = self._flat.astype(object).where(self._flat.notna(), None)
        rows = rows.map(lambda cell: cell if isinstance(cell, int | float | None) else str(cell))
        head = {"verdict": self.verdict, "explanation": self.explanation, **self.details}
        return json_text(head | {"files": FILES, "table": rows.to_dict("records")})

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `report.html`, `summary.json` and `table.csv`. Returns the report."""
        from bayescheck.report.page import exhibits_html

        spare_run(Path(folder))
        verdict = [Exhibit("", self._closing)] if self._closing else []
        texts = exhibits_html(self.title, [*verdict, *self.exhibits]), self.json(), self.csv()
        write_files(Path(folder), dict(zip(FILES, map(text_writer, texts), strict=True)))
        return Path(folder) / FILES[0]

    def __repr__(self) -> str:
        blocks = [*map(exhibit_text, self.exhibits), paragraph(self._closing)]
        return "\n\n".join(filter(None, blocks))

    @property
    def _flat(self) -> pd.DataFrame:
        return self.table.reset_index(drop=self.table.index.name is None)

    @property
    def _closing(self) -> str:
        return f"{self.verdict}: {self.explanation}" if self.verdict else self.explanation


def spare_run(folder: Path) -> None:
    if (folder / WHOLE_RUN).exists():
        raise InputError(f"{folder} holds a run, which this would replace; choose another --out")


def _inert(cell: object) -> object:
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
