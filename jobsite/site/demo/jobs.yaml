load-flights:
  type: spark
  display_name: Load flights
  description: Reads the week's files, names each flight's airline, and keeps the flights and the weather as datasets.
  active: true
  schedule: {cron: "0 6 * * *", timezone: America/New_York}
  stages:
    - {name: flights, type: read_file, config: {path: raw/flights.csv}}
    - {name: airlines, type: read_file, config: {path: raw/airlines.csv}}
    - {name: weather, type: read_file, config: {path: raw/weather.csv}}
    - name: named
      type: sql
      inputs: [flights, airlines]
      config:
        query: |
          select
            time_hour, name as airline,
            flight, origin, dest,
            dep_delay, arr_delay,
            dep_time is null as cancelled
          from flights
          join airlines using (carrier)
    - {name: save_flights, type: write_dataset, inputs: [named], config: {dataset: flights}}
    - {name: save_weather, type: write_dataset, inputs: [weather], config: {dataset: weather}}

find-alerts:
  type: python
  display_name: Find alerts
  description: Flags the flights that were cancelled or very late, with the weather at their airport.
  active: true
  trigger_by: {success: [load-flights]}
  params: {late_minutes: 60}
  inputs: [flights, weather]
  outputs: [flight-alerts]
  pure: true
  code: |
    import pandas as pd


    def main(ctx):
        flights = pd.read_parquet(ctx.inputs["flights"])
        weather = pd.read_parquet(ctx.inputs["weather"], columns=["origin", "time_hour", "precip", "visib"])

        alerts = flights[flights.cancelled | (flights.arr_delay > ctx.params["late_minutes"])]
        alerts = alerts.merge(weather, on=["origin", "time_hour"], how="left")
        alerts["bad_weather"] = (alerts.precip > 0) | (alerts.visib < 3)

        alerts.to_parquet(ctx.outputs["flight-alerts"] / "alerts.parquet", index=False)
        print(f"{len(alerts):,} of {len(flights):,} flights raised an alert.")

alerts-by-airline:
  type: spark
  display_name: Alerts by airline
  description: Counts each airline's alerts.
  active: true
  trigger_by: {success: [find-alerts]}
  stages:
    - {name: alerts, type: read_dataset, config: {dataset: flight-alerts}}
    - name: counts
      type: sql
      inputs: [alerts]
      config:
        query: |
          select
            airline, count(*) as alerts,
            count(case when cancelled then 1 end) as cancelled,
            count(case when bad_weather then 1 end) as in_bad_weather
          from alerts
          group by airline
    - {name: save, type: write_dataset, inputs: [counts], config: {dataset: alerts-by-airline}}

print-report:
  type: script
  display_name: Print report
  description: Prints the airlines with the most alerts.
  active: true
  trigger_by: {success: [alerts-by-airline]}
  params: {top: 5}
  inputs: [alerts-by-airline]
  code: |
    set -euo pipefail

    echo "Airlines with the most alerts, as of $JOBSITE_LOGICAL_TIME"
    python - <<'PYTHON'
    import os, duckdb

    counts = duckdb.read_parquet(os.environ["JOBSITE_INPUT_ALERTS_BY_AIRLINE"] + "/*.parquet")
    print(counts.order("alerts desc").limit(int(os.environ["JOBSITE_PARAM_TOP"])))
    PYTHON

list-airports:
  type: python
  display_name: List airports
  description: Keeps the names of New York's airports as a dataset.
  active: true
  trigger_by: {success: [load-flights]}
  outputs: [airports]
  pure: true
  code: |
    import pyarrow as pa
    import pyarrow.parquet as pq

    NAMES = {"EWR": "Newark Liberty", "JFK": "John F. Kennedy", "LGA": "LaGuardia"}


    def main(ctx):
        airports = pa.table({"origin": list(NAMES), "airport": list(NAMES.values())})
        pq.write_table(airports, ctx.outputs["airports"] / "airports.parquet")

alerts-by-airport:
  type: python
  display_name: Alerts by airport
  description: Counts each airport's alerts. The schedule "Airport report" builds it.
  inputs: [flight-alerts, airports]
  outputs: [alerts-by-airport]
  pure: true
  code: |
    import pandas as pd


    def main(ctx):
        alerts = pd.read_parquet(ctx.inputs["flight-alerts"]).merge(pd.read_parquet(ctx.inputs["airports"]))
        counts = alerts.groupby("airport", as_index=False).agg(
            alerts=("flight", "size"), in_bad_weather=("bad_weather", "sum")
        )
        counts.to_parquet(ctx.outputs["alerts-by-airport"] / "counts.parquet", index=False)

rank-airports:
  type: python
  display_name: Rank airports
  description: Ranks the airports by their share of the alerts. The schedule "Airport report" builds it.
  inputs: [alerts-by-airport]
  outputs: [airport-ranking]
  pure: true
  code: |
    import pandas as pd


    def main(ctx):
        counts = pd.read_parquet(ctx.inputs["alerts-by-airport"]).sort_values("alerts", ascending=False)
        ranking = counts.assign(rank=range(1, len(counts) + 1), share=counts.alerts / counts.alerts.sum())
        ranking.to_parquet(ctx.outputs["airport-ranking"] / "ranking.parquet", index=False)

busiest-routes:
  type: pyspark
  display_name: Busiest routes
  description: Counts each route's flights with an RDD. Start it by hand; it needs Java, which is fetched if it is missing.
  inputs: [flights]
  outputs: [busiest-routes]
  pure: true
  code: |
    from operator import add


    def main(ctx):
        flights = ctx.spark.read.parquet(str(ctx.inputs["flights"]))
        counts = flights.rdd.map(lambda flight: ((flight.origin, flight.dest), 1)).reduceByKey(add)
        routes = counts.map(lambda pair: (*pair[0], pair[1])).toDF("origin string, dest string, flights long")
        routes.write.mode("overwrite").parquet(str(ctx.outputs["busiest-routes"]))
        routes.orderBy("flights", ascending=False).show(5)
