"""The `auditor` command: finds the subcommand, and turns failures into exit codes."""

import os
import sys
from importlib import import_module

import click

from auditor.cli.exit_codes import Exit
from auditor.errors import AuditorError
from auditor.output.escape import terminal
from auditor.version import __version__

COMMANDS = ("check", "audit", "export", "collect", "plan", "diff", "report", "explain")


class _LazyGroup(click.Group):
    """Imports `auditor.cli.NAME` only when that command is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"auditor.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except AuditorError as error:
            click.echo(f"error: {terminal(str(error))}", err=True)
            ctx.exit(Exit.COULD_NOT_RUN)
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)
        except MemoryError:
            click.echo("error: out of memory", err=True)
            ctx.exit(Exit.COULD_NOT_RUN)
        except BrokenPipeError:
            _abandon_stdout()
            ctx.exit(Exit.PIPE_CLOSED)
        except OSError as error:
            _abandon_stdout()
            click.echo(f"error: {terminal(str(error))}", err=True)
            ctx.exit(Exit.COULD_NOT_RUN)


def _abandon_stdout() -> None:
    """Python flushes standard output again at exit, and would print the same failure as a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="auditor")
def main() -> None:
    """Find what would keep GPU pods Pending on EKS with Karpenter, before it happens."""


def run() -> None:
    """The console script."""
    main(prog_name="auditor")
