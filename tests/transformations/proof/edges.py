"""The values that everything on the proven list is tried on, and the tables that hold them."""

import math
import random
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

SIDE = 13
ROWS = SIDE * SIDE


@dataclass(frozen=True)
class Sample:
    """Sail must answer for the `usual` values. For `rare` ones it may also fail, which hands the run to Spark."""

    kind: str
    type: pa.DataType
    usual: list
    rare: list = field(default_factory=list)

    @property
    def values(self):
        return [None, *self.usual, *self.rare]


def whole(kind, bits, *usual):
    edge = 2 ** (bits - 1)
    return Sample(kind, getattr(pa, f"int{bits}")(), [0, 1, -1, 2, -7, 12, *usual], [edge - 1, -edge, edge // 2 + 1])


def decimal(precision, scale, usual):
    most = Decimal(f"{'9' * precision}e-{scale}")
    values = [Decimal(text) for text in f"0 1 -7 {usual}".split()]
    return Sample(
        "decimal", pa.decimal128(precision, scale), values, [most, most.copy_negate(), Decimal(f"1e-{scale}")]
    )


def times(*texts, zone=None):
    return [datetime.fromisoformat(text).replace(tzinfo=zone) for text in texts]


def texts(usual, rare):
    return Sample("string", pa.string(), usual.split("|"), rare.split("|"))


# A leap day, month ends, Sundays, a week that belongs to the year before, and a time before 1970.
MOMENTS = "2024-02-29 00:00", "2024-01-31 23:59:59.999999", "2023-12-31 12:30:05.5", "2021-01-03 00:00:01"
MOMENTS += "2024-03-10 02:30:00.123456", "1969-12-31 23:59:59.9", "2024-12-30 13:00", "1900-03-01 09:05"
FAR = "0001-01-01 00:00", "9999-12-31 23:59:59", "1582-10-10 12:00"
NOT_NUMBERS = [math.nan, -math.nan, math.inf, -math.inf]
RECORD = pa.struct([("Name", pa.string()), ("n", pa.int64()), ("inner", pa.struct([("day", pa.date32())]))])

SAMPLES = {
    "tiny": whole("tinyint", 8, 31),
    "small": whole("smallint", 16, 2024),
    "int": whole("int", 32, 2024, -20, 31),
    "big": whole("bigint", 64, 2024, 3),
    "single": Sample("float", pa.float32(), [0.0, -0.0, 1.0, 0.1, -2.5, 0.285, 2024.5], [*NOT_NUMBERS, 3e38]),
    "real": Sample("double", pa.float64(), [0.0, -0.0, 1.0, 0.285, -2.5, 1.005, 12345678.9], [*NOT_NUMBERS, 2.0**63]),
    "cents": decimal(5, 2, "2.5 -0.5 1.05 -3.35 0.15"),
    "price": decimal(15, 2, "2.5 -0.5 10.05 99999.99 0.1"),
    "fine": decimal(38, 10, "2.5 -0.5 1.005 0.3333333333 1234567.1234567891"),
    "vast": decimal(38, 0, "3 12 2024 -1"),
    "ratio": decimal(20, 18, "2.5 -0.5 0.1 0.666666666666666667 0.285"),
    "text": Sample(
        "string",
        pa.string(),
        ["", "a", "A", " a b ", "Ann O'Neil", "éric du-pont", "STRASSE straße", "😀 İıΣς ǆ", "a,b,,c", "1\n2_%\\"],
        ["\uff41\u2028", "\tab12\r\n"],
    ),
    "flag": Sample("boolean", pa.bool_(), [True, False]),
    "day": Sample(
        "date", pa.date32(), [each.date() for each in times(*MOMENTS)], [each.date() for each in times(*FAR)]
    ),
    "instant": Sample("timestamp", pa.timestamp("us", "UTC"), times(*MOMENTS, zone=UTC), times(*FAR, zone=UTC)),
    "clock": Sample("timestamp_ntz", pa.timestamp("us"), times(*MOMENTS), times(*FAR)),
    "bytes": Sample("binary", pa.binary(), [b"", b"\0\xff"]),
    "list": Sample("array", pa.list_(pa.string()), [["a", None, 'é\n"\x01\x7f'], ["b", "c", ""]], [[], [None]]),
    "record": Sample(
        "struct", RECORD, [{"Name": "a\\/", "n": 2**60, "inner": {"day": date(2024, 2, 29)}}, {}, {"inner": {}}]
    ),
    "lookup": Sample("map", pa.map_(pa.string(), pa.int64()), [[], [("a", 1), ("b", None)]]),
}
# Many more values, for whatever takes a single column.
LONG_SAMPLES = {
    "numerals": texts(
        "0|1|-1|+5|007| 12 |127|128|-129|32768|2147483647|2147483648|-2147483649|9223372036854775807|-0|1.5|-2.5|0.5|"
        "1.005|0.285|-0.001|999.995|1.|.5|+.5|12345678.9|0.1234567890123456789| |abc|n/a|1,5|1 000|$5|5%|-|--1|1-|"
        "true|FALSE|t|Yes|n|on|off|2024-02-29|9223372036854775808|1_000|null|",
        "1e3|1E-2|1.5e+2|1e400|1e-400|1e|e5|.|1.2.3|1d|1.5F|1L|0x10|0x1p3|NaN|nan|Infinity|-Infinity|+Infinity|inf|"
        "-INF|\t1|1\n|\x001|1\x7f|\xa01|\u20031|١٢|１２|１.５|\ttrue|ｔ|yeſ|"
        + "9" * 39
        + "|0."
        + "1" * 50
        + "|"
        + "0" * 45
        + "7",
    ),
    "dates": texts(
        "2024-02-29|2023-02-29|2024-13-01|2024-00-10|2024-01-32|2024-1-5| 2024-01-05 |1582-10-10|9999-12-31||abc|"
        "31/01/2024|31/01/75|01/02/68|29/02/23|31/04/2024|1/2/2024|13/13/2024|5 Jan 2024|05 March 2024|31.01.2024|"
        "01/31/2024 23:59|01/31/2024 24:00|01/31/2024 23:60|00/01/2024|31/01/2024x|12/25/24 1:05:09",
        "2024-02-29 13:05:09|2024-02-29T13:05:09|2024-02-29 13:05|2024-02-29 13:05:09.5|2024-02-29T13:05:09.123456789|"
        "2024-02-29T13:05:09Z|2024-02-29T23:05:09-05:00|2024-02-29 00:05:09+17:30|2024-02-29T13:05Z|"
        "2024-02-29 24:00:00|"
        "2024-02-29 23:59:60|2024-02-30 10:00:00|2024-02-29 1:5:9|2024-02-29 13|2024-02-29T|2024-02-29 junk|"
        "2024|2024-02|"
        "2024-02-29 13:05:09 UTC|2024-02-29 13:05:09+0100|1969-12-31 23:59:59.9999999|0001-01-01|"
        "0000-01-01|+12024-01-01|"
        "-2024-01-01|20240229|202402|20240229130509|2024-002-01|2024-02-29\n|2024/02/29|２０２４-02-29|epoch|today|"
        "5 JAN 2024|5 jan 2024|5 Sept 2024|05 march 2024|001/02/2024|+1/2/2024|31/01/+12024|31/01/0024|31/01/+5|"
        "1400-01-01 00:00:00|9999-12-31 23:59:59|2400-02-29 12:00:00| 31/01/2024|31/01/2024 ",
    ),
    "fractions": Sample(
        "double",
        pa.float64(),
        [
            sign * float(f"{n * 7919 % 10**digits}5e-{digits}")
            for sign in (1, -1)
            for digits in range(1, 7)
            for n in range(1, 10)
        ]
        + [0.49999999999999994, 0.1 + 0.2, 3e-20, 5e-5, 1e15 + 0.5, 2.0**53, 123456789012.345],
        [
            -3e-17,
            1e-7,
            4.5e-6,
            -5e-6,
            1e16,
            5e-324,
            1e22,
            1e23,
            1e30,
            1.7e308,
            -(2.0**63),
            2147483647.5,
            -2147483648.5,
            2147483648.0,
            127.9,
            -128.9,
        ],
    ),
}
EVERY_SAMPLE = SAMPLES | LONG_SAMPLES


def place_of(sample, position, row):
    """Every pair of values meets in some row, whichever two of the three positions they have."""
    if sample in LONG_SAMPLES:
        return row % len(LONG_SAMPLES[sample].values)
    return [row % SIDE, row // SIDE, (row + row // SIDE) % SIDE][position] % len(SAMPLES[sample].values)


def is_usual(sample, position, row):
    return place_of(sample, position, row) <= len(EVERY_SAMPLE[sample].usual)


def edge():
    """`int_0`, `int_1` and `int_2` are the first, second and third argument of that type."""
    columns = {"id": pa.array(range(ROWS), pa.int32())}
    for name, sample in EVERY_SAMPLE.items():
        assert len(sample.values) <= (SIDE if name in SAMPLES else ROWS), name
        for position in range(3 if name in SAMPLES else 1):
            values = [sample.values[place_of(name, position, row)] for row in range(ROWS)]
            columns[f"{name}_{position}"] = pa.array(values, sample.type)
    return pa.table(columns)


def grouped(rare):
    """Groups `g` of two values, in every pairing; `h` has larger ones, of 32 rows where an average is a tie."""
    pairs = [(group, index) for group in range(ROWS) for index in divmod(group, SIDE)]
    columns = {"id": range(len(pairs)), "g": [group for group, _ in pairs], "h": [n // 32 for n in range(len(pairs))]}
    table = {name: pa.array(values, pa.int32()) for name, values in columns.items()}
    for name, sample in SAMPLES.items():
        values = sample.values if rare else [None, *sample.usual]
        table[f"{name}_0"] = pa.array([values[index % len(values)] for _, index in pairs], sample.type)
    return pa.table(table)


def small(seed, rows):
    """For joins and subqueries: few different values, so that there are duplicates, nulls and rows with no match."""
    pick = random.Random(seed).choice
    choices = {
        "k": (pa.int32(), [None, 1, 1, 2, 3, 4 + seed]),
        "n": (pa.int64(), [None, 0, 1, 2, -7, 5 + seed]),
        "s": (pa.string(), [None, "", "a", "a", "B", "é"]),
        "m": (pa.decimal128(5, 2), [None, *map(Decimal, ["0", "1.05", "-3.35", "2"])]),
        "f": (pa.float64(), [None, 0.0, -0.0, 1.0, 2.5, math.nan, -math.nan]),
        "d": (pa.date32(), [None, date(2024, 2, 29), date(2023, 12, 31)]),
    }
    columns = {name: pa.array([pick(values) for _ in range(rows)], type) for name, (type, values) in choices.items()}
    return pa.table({"id": pa.array(range(rows), pa.int32()), **columns})


def cents_that_tie():
    """Groups of 32 amounts, whose averages end in a 5 just past the places that Spark keeps."""
    numbers = random.Random(1)
    amounts = [Decimal(numbers.randrange(-9999, 99999)) / 100 for _ in range(32 * 120)]
    columns = {name: pa.array(amounts, pa.decimal128(digits, 2)) for name, digits in (("few", 7), ("many", 15))}
    return pa.table({"g": [index // 32 for index in range(len(amounts))], **columns})


def many():
    """In rough order, so that each part of a file has its own range. Its texts are too long for a file's index."""
    numbers, ids = random.Random(2), range(40_000)

    def column(value, type):
        return pa.array([None if numbers.random() < 0.02 or 9000 < id < 12_000 else value(id) for id in ids], type)

    return pa.table(
        {
            "id": pa.array(ids, pa.int32()),
            "k": column(lambda id: id // 8, pa.int32()),
            "s": column(lambda id: f"{'x' * 70}{id % 997}", pa.string()),
            "f": column(lambda id: id / 16, pa.float64()),
            "m": column(lambda id: Decimal(id) / 100, pa.decimal128(7, 2)),
            "d": column(lambda id: date(2024, 1, 1) + timedelta(id // 200), pa.date32()),
        }
    )


def tables():
    odd = {"Net Amount": [1, 2], "a.b": [3, 4], "x`y": [5, 6], "Größe": [7, 8], "order": [9, 0], "c1": [1, 1]}
    return {
        "edge": edge(),
        "usual": grouped(rare=False),
        "rare": grouped(rare=True),
        "a": small(0, 14),
        "b": small(1, 11),
        "c": small(2, 7),
        "empty": small(3, 0),
        "ties": cents_that_tie(),
        "many": many(),
        "odd": pa.table(odd),
    }


def write(table, folder):
    """As several files, so that the engines have parts to put together."""
    folder.mkdir(parents=True)
    half = len(table) // 2
    for index, part in enumerate([table[:half], table[half:]]):
        pq.write_table(part, folder / f"{index}.parquet", row_group_size=2500)
