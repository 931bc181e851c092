"""The `archsim` command. Each command imports what it needs when it runs, so that help is quick."""

import io
import sys

import typer

from archsim.cli import catalogue, models, reproduce, results, scenarios, segment, sweep

app = typer.Typer(
    help="Simulate message-passing machines, counting the work as the real arithmetic runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _on_any_terminal() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every encoding has × and µ


app.command("run")(scenarios.run)
app.command("compare")(results.compare)
app.command("sweep")(sweep.sweep)
app.command("report")(results.report)
app.command("check")(scenarios.check)
app.command("segment")(segment.segment)
app.command("reproduce")(reproduce.reproduce)
app.command("study")(reproduce.study)
app.command("save-model")(models.save_model)
app.command("list")(catalogue.list_shipped)
app.command("new")(catalogue.new)
