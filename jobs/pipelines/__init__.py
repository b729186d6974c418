"""The pipeline editor: the canvas of a Spark job."""
