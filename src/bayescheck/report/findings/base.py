"""What a workflow returns: a table for programs, and exhibits for people."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bayescheck.core.errors import InputError
from bayescheck.core.folders import WHOLE_RUN, is_ours, text_writer, write_files
from bayescheck.core.text import inert
from bayescheck.report.exhibits import Exhibit
from bayescheck.report.summary import json_text
from bayescheck.report.terminal import exhibit_text, paragraph

TABLE_FILE = "table.csv"
FILES = ("report.html", "summary.json", TABLE_FILE)
MOST_ROWS = 20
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
            table[name] = table[name].astype(object).map(inert)
        for name, values in table.select_dtypes(float).items():
            if ((values % 1 == 0) & (values.abs() < 2**53) | values.isna()).all():
                table[name] = values.astype("Int64")
        return table.rename(columns=inert).to_csv(index=False, lineterminator="\n")

    def json(self) -> str:
        rows = self._flat.astype(object).where(self._flat.notna(), None)
        rows = rows.map(lambda cell: cell if isinstance(cell, int | float | None) else str(cell))
        head = {"verdict": self.verdict, "explanation": self.explanation, **self.details}
        shown = [{"title": e.title, "text": e.text, "table": e.table} for e in self.exhibits]
        head |= {"title": self.title, "shown": shown, "files": FILES}
        return json_text(head | {"table": rows.to_dict("records")})

    def html(self) -> str:
        from bayescheck.report.page import exhibits_html

        verdict = [Exhibit("", self._closing)] if self._closing else []
        return exhibits_html(self.title, [*verdict, *self.exhibits])

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write `report.html`, `summary.json` and `table.csv`. Returns the report."""
        spare_run(Path(folder))
        texts = self.html(), self.json(), self.csv()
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


@dataclass(frozen=True, eq=False, repr=False)
class SavedFinding(Finding):
    """Its files are kept as they were. A lost one is made from the summary, without charts."""

    files: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> Self | None:
        """None if the folder holds a run, or nothing of ours."""
        if (folder / WHOLE_RUN).exists() or not is_ours(folder / "summary.json"):
            return None
        try:
            ours = (folder / name for name in FILES if is_ours(folder / name))
            files = {path.name: path.read_text(encoding="utf-8") for path in ours}
            saved = json.loads(files["summary.json"])
        except ValueError as error:
            raise InputError(f"{folder} is damaged; make it again") from error
        if "table" not in saved:
            return None
        table = pd.DataFrame(saved["table"])
        if "shown" in saved:
            exhibits = [Exhibit(**shown) for shown in saved["shown"]]
        else:  # saved by version 0.1
            first = table.head(MOST_ROWS).astype(object).fillna("").map(str).to_numpy().tolist()
            text = f"{len(first):,} of the {len(table):,} rows of {TABLE_FILE}."
            exhibits = [Exhibit("", text, table=[list(table.columns), *first])]
        title = saved.get("title", folder.name)
        return cls(title, table, exhibits, saved["verdict"], saved["explanation"], files=files)

    def html(self) -> str:
        return self.files.get("report.html") or super().html()

    def json(self) -> str:
        return self.files["summary.json"]

    def csv(self) -> str:
        return self.files.get(TABLE_FILE) or super().csv()


def spare_run(folder: Path) -> None:
    if (folder / WHOLE_RUN).exists():
        raise InputError(f"{folder} holds a run, which this would replace; choose another folder")
