"""The library that a kernel is linked with. It is in the kernel language, and is timed as one."""
