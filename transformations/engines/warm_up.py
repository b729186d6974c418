"""A dummy job that makes Java load and compile what most small jobs use."""

import tempfile
from pathlib import Path

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

ROWS = 2000
QUERY = """
    select kind, count(*) as n, count(distinct day) as days, round(avg(amount), 2) as mean, max(upper(name)) as last
    from sales join kinds using (kind)
    where amount > 1 and name like '%a%' and day between date '2027-01-02' and '2027-01-20'
    group by kind having count(*) > 1 order by n desc, kind limit 10
"""


def exercise(spark: SparkSession, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        csv, out = Path(temporary, "sales.csv"), f"{temporary}/out"
        lines = (f"{n},k{n % 7},{n / 8},2027-01-{n % 28 + 1:02}\n" for n in range(ROWS))
        csv.write_text("id,kind,amount,day\n" + "".join(lines))
        sales = spark.read.csv(str(csv), header=True, inferSchema=True)
        sales.write.parquet(f"{temporary}/sales")
        stored = spark.read.parquet(f"{temporary}/sales")
        stored.createOrReplaceTempView("sales")
        spark.createDataFrame([(f"k{n}", f"name {n}") for n in range(7)], ["kind", "name"]).createTempView("kinds")
        spark.sql(QUERY).write.parquet(out)
        place = F.row_number().over(Window.partitionBy("kind").orderBy("amount"))
        stored.withColumn("place", place).select(F.udf(lambda n: n + 1, "int")("place")).limit(5).toArrow()
        spark.sparkContext.parallelize(range(ROWS)).map(lambda n: (n % 3, n)).reduceByKey(max).collect()
        for total in (F.sum, F.avg, F.max):
            sales = spark.newSession().read.csv(str(csv), header=True, inferSchema=True)
            sales.groupBy("kind").agg(total("amount"), F.count("*")).orderBy("kind").write.parquet(out, "overwrite")
        spark.read.parquet(out).collect()
