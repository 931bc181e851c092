"""Every rule of timing, as plain functions over the arrays of `tables.State`.

The functions are in the kernel language. They are compiled for a run, and tests also run them as
they stand. They see no values: only who sends how many bytes to whom, and who computes for how
long. Each module imports only those before it in this list:

    tables, queues, agenda, accounts, waits, choices, channels, wires, cpus, steps, scheduler

`routes` and `pricing` stand apart. Compiled code is cached under a hash of this folder, so it
imports nothing from outside.
"""
