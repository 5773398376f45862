"""A coding as plain JSON, and back. A saved run keeps it, so that it is never derived again."""

from collections.abc import Sequence
from typing import Any

from bayescheck.data import Table
from bayescheck.data.coding import Coding, Part, Varying
from bayescheck.data.expressions import Expression, of_call, of_column
from bayescheck.data.grouping import Grouping, Levels


def to_json(coding: Coding) -> dict[str, Any]:
    """Each column is a product of (variable, place) pairs. The first variable is the response."""
    variables = [coding.response, *coding.expressions]
    number = {expression: i for i, expression in enumerate(variables)}

    def variable(e: Expression) -> dict[str, Any]:
        levels = coding.levels[e]._asdict() if e in coding.levels else None
        return {"text": e.text, "column": e.column, "call": e.call, "levels": levels}

    def grouping(g: Grouping, sets: Sequence[Coding]) -> dict[str, Any]:
        columns = {column: levels._asdict() for column, levels in g.columns.items()}
        effects = list(map(to_json, sets))
        return {"name": g.name, "columns": columns, "combinations": g.combinations, "sets": effects}

    return {
        "variables": list(map(variable, variables)),
        "columns": {
            name: [[number[expression], place] for expression, place in product]
            for name, product in zip(coding.names, coding.products, strict=True)
        },
        "terms": dict(coding.terms),
        "groupings": [grouping(*varying) for varying in coding.varying],
        "offsets": list(map(variable, coding.offsets)),
        "transforms": coding.states,
    }


def from_json(stored: dict[str, Any], table: Table) -> Coding:
    """A call passes the same list of allowed forms as in a formula, and is only interpreted."""

    def expression(variable: dict[str, Any]) -> Expression:
        if variable["call"] is None:
            return of_column(variable["text"], variable["column"])
        return of_call(variable["call"], table.resolve, variable["text"])

    def levels(entry: dict[str, Any]) -> Levels:
        return Levels(tuple(entry["names"]), entry["spelled"])

    def varying(entry: dict[str, Any]) -> Varying:
        """Formats 1 and 2 had only varying intercepts."""
        columns = {column: levels(known) for column, known in entry["columns"].items()}
        sets = tuple(from_json(each, table) for each in entry.get("sets", ()))
        grouping = Grouping(entry["name"], columns, entry["combinations"])
        return Varying(grouping, sets or (Coding.of_intercept(variables[0]),))

    variables = list(map(expression, stored["variables"]))
    pairs = zip(variables, stored["variables"], strict=True)
    return Coding(
        response=variables[0],
        levels={e: levels(entry["levels"]) for e, entry in pairs if entry["levels"]},
        products=[
            tuple(Part(variables[i], place) for i, place in product)
            for product in stored["columns"].values()
        ],
        names=tuple(stored["columns"]),
        terms={term: tuple(columns) for term, columns in stored["terms"].items()},
        varying=tuple(map(varying, stored["groupings"])),
        offsets=tuple(map(expression, stored.get("offsets", ()))),
        states=stored["transforms"],
    )
