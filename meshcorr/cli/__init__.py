"""The `meshcorr` command. Each subcommand is the `command` of the module with its name."""

import ast
import atexit
import gc
import pkgutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from meshcorr._support.extras import missing_extra
from meshcorr.errors import InputError

_EXTRAS = {
    "learn": ("torch", "transformers", "safetensors", "pycocotools"),
    "cluster": ("dask", "distributed"),
}


class _Commands(click.Group):
    """Imports a subcommand only to run it, and reports what goes wrong in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            import_module(f"{__name__}.{cmd_name}").command if cmd_name in self.list_commands(ctx) else None
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary(name)) for name in self.list_commands(ctx)])

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:  # type: ignore[override]
        kwargs["standalone_mode"] = False
        with warnings.catch_warnings(), _rare_collections():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            try:
                status = super().main(*args, **kwargs)
            except click.exceptions.NoArgsIsHelpError as error:
                error.show()
                sys.exit(error.exit_code)
            except click.UsageError as error:
                hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
                _fail(error.format_message().rstrip(".") + "." + hint, error.exit_code)
            except click.ClickException as error:
                _fail(error.format_message(), error.exit_code)
            except click.Abort:
                _fail("interrupted", 130)
            except InputError as error:
                _fail(error)
            except OSError as error:
                _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
            except MemoryError:
                _fail("out of memory")
            except ModuleNotFoundError as error:
                package = (error.name or "").partition(".")[0]
                for extra in (extra for extra, packages in _EXTRAS.items() if package in packages):
                    _fail(missing_extra(extra, "this", error))
                raise
        sys.exit(status if isinstance(status, int) else 0)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Keep the garbage collector from sweeping the libraries' objects again and again, and at exit."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _summary(name: str) -> str:
    """The first line of a subcommand's docstring, read without importing it."""
    home = Path(__file__).with_name(name)
    module = ast.parse((home / "__init__.py" if home.is_dir() else home.with_suffix(".py")).read_bytes())
    functions = (node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == "command")
    return (ast.get_docstring(next(functions, module)) or "").partition("\n")[0]


def _say(kind: str, message: object) -> None:
    click.echo(f"{kind}: {' '.join(str(message).splitlines())}", err=True)


def _fail(message: object, status: int = 1) -> NoReturn:
    _say("error", message)
    sys.exit(status)


@click.group("meshcorr", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="meshcorr")
def main() -> None:
    """Dense correspondence between non-rigid shapes."""
