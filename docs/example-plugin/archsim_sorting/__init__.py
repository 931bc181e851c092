"""An example plug-in: a workload that sorts rows of numbers, and a machine to run it on."""
