"""Asks Sail what the proven list makes of a case, and says how that differs from Apache Spark's answer."""

import random
import re
from collections import Counter
from contextlib import suppress

from pyspark.sql import functions as F

from tests.transformations.proof import edges
from tests.transformations.proof.answers import FAILS, rows_of, unlike
from tests.transformations.proof.cases import lay_out
from tests.transformations.proof.entries import scope
from transformations.pipelines import proven
from transformations.pipelines.engine_errors import ENGINE_ERRORS
from transformations.pipelines.proven.values import EXACT, TIMES
from transformations.pipelines.sql_text import quoted_text
from transformations.schema import cells, type_name

COLUMN = re.compile(rf"\b({'|'.join(edges.EVERY_SAMPLE)})_([012])\b")
BATCH = 30


class Sail:
    def __init__(self, session, folder, singles):
        """`singles` is how many of a case's rows to try one by one, where they cannot be tried together."""
        self.session, self.folder, self.singles = session, folder, singles
        self.sets, self.frames = {}, {}
        # The keys of the cases that Sail failed on although it may have answered.
        self.given_up = set()
        self.tables("edges")

    def tables(self, which):
        if which not in self.sets:
            self.sets[which] = {}
            for name, path in lay_out(which, self.folder).items():
                frame = self.frames[name] = self.session.read.parquet(str(path))
                view = f"{which}_{name}"
                frame.toDF(*(f"c{index}" for index in range(len(frame.columns)))).createOrReplaceTempView(view)
                self.sets[which][name] = proven.table(view, frame.schema.fields)
        return self.sets[which]

    def differences(self, cases, answers):
        """In words, one for each case that has any."""
        together = self.at_once([case for case in cases if case.by_row], answers)
        for case in cases:
            answer = answers[case.key]
            if "refused" in answer:
                found = f"Spark refuses it: {answer['refused']}"
            else:
                found = self.by_row(case, answer, together.get(case.sql)) if case.by_row else self.whole(case, answer)
            if found:
                yield f"{case.key}\n    {found}"

    def whole(self, case, answer):
        result = proven.query(case.sql, self.tables(case.tables))
        columns = [[column.name, column.type.simpleString()] for column in result.columns]
        if columns != answer["columns"]:
            return f"We expect {columns}, and Spark has {answer['columns']}."
        try:
            frame = self.session.sql(result.sql)
            types, rows = [type for _, type in frame.dtypes], rows_of(frame.toArrow())
        except ENGINE_ERRORS as error:
            self.given_up.add(case.key)
            return None if case.may_fail or answer["rows"] == FAILS else f"Sail fails: {str(error)[:200]}"
        if types != [type for _, type in columns]:
            return f"Sail has {types}, and Spark {answer['columns']}."
        if answer["rows"] == FAILS:
            return "Spark fails, and Sail does not."
        return unlike(rows, answer["rows"], types, case.ordered)

    def at_once(self, cases, answers):
        """For speed: the results of the expressions that fail for no row, many in one query."""
        found = {}
        plain = [case.sql for case in cases if FAILS not in answers[case.key].get("values", [FAILS])]
        for start in range(0, len(plain), BATCH):
            batch = plain[start : start + BATCH]
            with suppress(*ENGINE_ERRORS):
                asked = [(proven.expression(sql, scope()), answers[sql]["values"]) for sql in batch]
                found |= zip(batch, self.results(asked), strict=True)
        return found

    def results(self, asked, rows=None):
        """For each expression with Spark's values: its type, and by row its value and whether that is the commonest."""
        frame, columns = self.frames["edge"], []
        if rows is not None:
            frame = frame.filter(f"instr('{''.join(f'<{row}>' for row in rows)}', concat('<', id, '>')) > 0")
        for value, expected in asked:
            usual = commonest(value, expected)
            test = (
                "null" if usual is None else f"{value} = cast({quoted_text(str(usual))} as {value.type.simpleString()})"
            )
            columns += [value.sql, test]
        table = frame.select("id", *(F.expr(sql).alias(f"x{n}") for n, sql in enumerate(columns))).toArrow()
        ids, values, tests = table["id"].to_pylist(), table.columns[1::2], table.columns[2::2]
        return [
            (value.type, dict(zip(ids, zip(cells(value), test.to_pylist(), strict=True), strict=True)))
            for value, test in zip(values, tests, strict=True)
        ]

    def by_row(self, case, answer, known):
        value, expected = proven.expression(case.sql, scope()), answer["values"]
        [[name, type]] = answer["columns"]
        if value.type.simpleString() != type:
            return f"We expect `{value.type.simpleString()}`, and Spark has `{type}`."
        if value.name not in (None, name) and not case.sql.startswith(("cast(", "try_cast(")):
            return f"We expect the name `{value.name}`, and Spark has `{name}`."
        columns = [(sample, int(position)) for sample, position in dict.fromkeys(COLUMN.findall(case.sql))]
        for found, values in [known] if known else self.tried(case, value, columns, expected):
            if isinstance(values, str):
                return values
            if type_name(found) != type:
                return f"Sail has `{type_name(found)}`, and Spark `{type}`."
            usual = commonest(value, expected)
            for row, (cell, is_usual) in values.items():
                if repr(cell) != repr(expected[row]):
                    return f"For {arguments(columns, row)} Sail has {cell!r}, and Spark {expected[row]!r}."
                if is_usual != (None if None in (cell, usual) else cell == usual):
                    return f"For {arguments(columns, row)} Sail has {cell!r}, but `= {usual}` is {is_usual}."
        return None

    def tried(self, case, value, columns, expected):
        """Whatever Sail gives for the rows. Where it fails and must not, words instead."""
        distinct = {tuple(edges.place_of(*column, row) for column in columns): row for row in range(edges.ROWS)}
        answered = [row for row in distinct.values() if expected[row] != FAILS]
        failing = [row for row in distinct.values() if expected[row] == FAILS and not case.may_fail]
        usual = [row for row in answered if all(edges.is_usual(*column, row) for column in columns)]
        alone = random.Random(case.sql).sample(failing, min(self.singles, len(failing)))
        for rows in filter(None, [answered, usual]):
            try:
                yield from self.results([(value, expected)], rows)
                break
            except ENGINE_ERRORS as error:
                self.given_up |= {case.key} if rows is usual else set()
                if rows is usual and not case.may_fail:
                    yield None, f"Sail fails for usual values: {str(error)[:200]}"
                elif rows is answered:
                    rare = [row for row in answered if row not in usual or case.may_fail]
                    alone += random.Random(case.sql).sample(rare, min(self.singles, len(rare)))
        for row in alone:
            with suppress(*ENGINE_ERRORS):
                yield from self.results([(value, expected)], [row])


def commonest(value, expected):
    """To compare the expression with, as Sail's optimiser then rewrites it: `cast(x as int) = 1` may become `x = 1`."""
    plain = [cell for cell in expected if cell not in (None, FAILS) and re.fullmatch(r"[-0-9.:TZ]{1,30}", str(cell))]
    return Counter(plain).most_common(1)[0][0] if plain and value.kind in EXACT | TIMES | {"string"} else None


def arguments(columns, row):
    return [edges.EVERY_SAMPLE[sample].values[edges.place_of(sample, position, row)] for sample, position in columns]
