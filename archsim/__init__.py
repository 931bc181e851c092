"""A hardware simulator that counts the work as the real arithmetic runs."""

import lazy_loader

# The names are those of __init__.pyi, imported on first use so that `archsim --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
