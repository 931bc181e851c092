"""The one lowering from a typed program to LLVM's text, with counters and checks."""
