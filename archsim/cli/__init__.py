"""The `archsim` command. Each command imports what it needs when it runs, so that help is quick."""

import typer

from archsim.cli import catalogue, models, reproduce, scenarios

app = typer.Typer(
    help="Simulate message-passing machines, counting the work as the real arithmetic runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run")(scenarios.run)
app.command("check")(scenarios.check)
app.command("reproduce")(reproduce.reproduce)
app.command("save-model")(models.save_model)
app.command("list")(catalogue.list_shipped)
app.command("new")(catalogue.new)
