"""What a build has to do: the graph of job specs, the jobs that a selection stands for, and which are fresh."""
