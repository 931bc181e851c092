"""Time kernels on RISC-V cores, from their own machine code."""
