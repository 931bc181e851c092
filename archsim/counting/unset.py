"""Find the variables that might be read before they are set. Numba would read them as zero."""

import ast

from archsim.counting.program import leaves


def stored(node: ast.AST) -> set[str]:
    """Return the names to which a piece of syntax assigns."""
    return {name.id for name in _names(node) if isinstance(name.ctx, ast.Store)}


def _names(node: ast.AST) -> list[ast.Name]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Name)]


def doubtful(body: list[ast.stmt], parameters: list[str]) -> set[str]:
    """Return the variables of a reduced kernel that some path reads before it sets them."""
    assigned = {name for statement in body for name in stored(statement)}
    variables = {name for name in assigned if not name.startswith("_")}
    found: set[str] = set()

    def read(node: ast.AST, known: set[str]) -> None:
        updates = isinstance(node, ast.AugAssign)
        used = {name.id for name in _names(node) if updates or isinstance(name.ctx, ast.Load)}
        found.update(used - known)

    def follow(suite: list[ast.stmt], known: set[str]) -> set[str]:
        """Return the variables that are sure to be set if the end of the suite is reached."""
        for statement in suite:
            match statement:
                case ast.If(test, then, otherwise):
                    read(test, known)
                    known = follow(then, known) & follow(otherwise, known)
                case ast.For(counter, counts, inner):
                    read(counts, known)
                    follow(inner, known | stored(counter))
                case ast.While(test, inner):
                    read(test, known)
                    follow(inner, known)
                case _:
                    read(statement, known)
                    known = known | stored(statement)
        return known | variables if suite and leaves(suite) else known

    follow(body, set(parameters))
    return found & variables
