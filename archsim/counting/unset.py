"""Find the variables that might be read before they are set. Numba would read them as zero."""

import ast

from archsim.counting.program import leaves


def stored(node: ast.AST) -> set[str]:
    return {
        n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    }


def doubtful(body: list[ast.stmt], parameters: list[str]) -> set[str]:
    variables = {name for statement in body for name in stored(statement) if name[0] != "_"}
    found: set[str] = set()

    def read(node: ast.AST, known: set[str]) -> None:
        names = (n for n in ast.walk(node) if isinstance(n, ast.Name))
        updates = isinstance(node, ast.AugAssign)
        found.update({n.id for n in names if updates or isinstance(n.ctx, ast.Load)} - known)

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
