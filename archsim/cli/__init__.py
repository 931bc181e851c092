"""The `archsim` command. Each command imports what it needs when it runs, so that help is quick."""

import io
import logging
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from archsim import plugins
from archsim.cli import catalogue, results, scenarios, sweep
from archsim.errors import InputError, SimulationError, printable, suggestion
from archsim.plugins import Hook

PLAIN_OUTPUT: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}


class Commands(TyperGroup):
    """archsim's own commands, and then those of plug-ins, each imported only when it is named."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(dict.fromkeys([*self.commands, *plugins.registered(Hook.COMMANDS)]))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self.commands or cmd_name not in plugins.registered(Hook.COMMANDS):
            return self.commands.get(cmd_name)
        single = typer.Typer(**PLAIN_OUTPUT)
        try:
            single.command(cmd_name)(plugins.load(Hook.COMMANDS, cmd_name))
        except InputError as error:  # `--help` asks for every command, and must still work
            any_words = {"ignore_unknown_options": True, "allow_extra_args": True}
            single.command(cmd_name, context_settings=any_words)(_unavailable(error))
        return typer.main.get_command(single)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Offer the nearest command for a misspelt one, a plug-in's too."""
        known = self.list_commands(ctx)
        if args[0] not in known and not args[0].startswith("-"):
            raise InputError(f"there is no command {args[0]!r}: {suggestion(args[0], known)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Turn a refusal into exit status 2 and a failure into 1, each with no traceback."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # not every encoding has × and µ
        logger = logging.getLogger("archsim.compiling")
        notice = _CompilingNotice()
        logger.setLevel(logging.INFO)
        logger.addHandler(notice)
        try:
            return super().invoke(ctx)
        except (InputError, SimulationError) as error:
            print(f"error: {printable(str(error))}", file=sys.stderr)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
        finally:
            logger.removeHandler(notice)


def _unavailable(error: InputError) -> Callable[[], None]:
    def command() -> None:
        """Unavailable: run it to see why."""
        raise error

    return command


class _CompilingNotice(logging.Handler):
    shown = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.shown:
            self.shown = True
            print("Compiling kernels; later runs will use the cache.", file=sys.stderr)


app = typer.Typer(
    cls=Commands,
    help="Simulate message-passing machines, counting the work as the real arithmetic runs.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    **PLAIN_OUTPUT,
)
app.command("run")(scenarios.run)
app.command("compare")(results.compare)
app.command("sweep")(sweep.sweep)
app.command("report")(results.report)
app.command("check")(scenarios.check)
app.command("list")(catalogue.list_installed)
app.command("new")(catalogue.new)
