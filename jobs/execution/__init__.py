"""A worker's side of a run: from claiming an attempt to handing in its outcome."""
