"""The `rlf` command: parse, dispatch, and turn a user's mistake into one line."""

import contextlib
import importlib
import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from absl import app, flags

from rlf_jax import files
from rlf_jax.commands import quiet
from rlf_jax.errors import Interrupted, UserError

if TYPE_CHECKING:
    from ml_collections import ConfigDict

COMMANDS = {
    "train": "train the three stages, evaluate and report (the default)",
    "evaluate": "score a run again, or on other data",
    "compare": "set runs side by side",
    "synthesize": "make a turn from photographs, or show a picture from other sides",
    "pose": "find the rotation between two pictures",
    "export": "write a trained model to one file",
    "symmetry": "find the mirror axes in a picture",
    "inspect": "show how a dataset is read",
}


class _Invocation(NamedTuple):
    command: ModuleType
    values: flags.FlagValues


def main(argv: Sequence[str] | None = None) -> None:
    """Runs a command and exits: with 1 on a user's mistake, and 128 + N on signal N."""
    _log_to_stderr()
    quiet.hide_abandoned_transfers()
    try:
        with _unwinding_on_signals(), files.guarding_inputs():
            app.run(_dispatch, argv=list(argv or sys.argv), flags_parser=_parse)
    except (UserError, OSError) as error:
        _exit(f"error: {error}", 1)
    except MemoryError as error:
        _exit(f"error: out of memory; try smaller batches, images or networks. {error}", 1)
    except Interrupted as stop:
        _exit(str(stop), stop.exit_code)
    except KeyboardInterrupt as stop:
        _exit("interrupted", 128 + (stop.args or [signal.SIGINT])[0])


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP act as Ctrl-C does, so that partial files are removed."""

    def interrupt(number: int, _: object) -> None:
        raise KeyboardInterrupt(number)

    fatal = (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM))
    # Under nohup, SIGHUP is ignored and stays so.
    handled = {number for number in fatal if signal.getsignal(number) == signal.SIG_DFL}
    for number in handled:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _dispatch(invocation: _Invocation) -> None:
    invocation.command.run(invocation.values)


def _parse(argv: list[str]) -> _Invocation:
    program, *arguments = argv
    name = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "train"
    if name not in COMMANDS:
        raise UserError(f"there is no command {name!r}; choose from {', '.join(COMMANDS)}")
    command = importlib.import_module(f"rlf_jax.commands.{name}")
    # Each command has its own flags, so that another command's are refused, not ignored.
    values = flags.FlagValues()
    values.set_gnu_getopt()
    command.define(values)
    if {"-h", "-help", "--help", "--helpshort", "--helpfull"} & set(arguments):
        print(_help(name, command, values))
        sys.exit(0)
    try:
        arguments = values.read_flags_from_files(arguments)
        if hasattr(command, "NEEDS_CONFIG"):
            arguments = _define_config(values, arguments, required=command.NEEDS_CONFIG)
        values.append_flag_values(flags.FLAGS)
        flags.FLAGS([program, "--verbosity=-1"])
        _, *stray = values([program, *arguments])
    except UserError:
        raise
    except (flags.Error, ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{error} (see rlf {name} --help)") from error
    if hasattr(command, "TAKES_PATHS"):
        flags.DEFINE_multi_string("paths", stray, "The arguments that are no flags.", values)
    elif stray:
        raise UserError(f"unexpected argument {stray[0]!r}; the command comes first, then flags")
    return _Invocation(command, values)


def _define_config(values: flags.FlagValues, arguments: list[str], required: bool) -> list[str]:
    """Loads `--config`, lets `--config.x.y` override it, and returns the other arguments."""
    # Here, so that the commands without a config start quickly.
    configs = importlib.import_module("rlf_jax.config")
    config_flags = importlib.import_module("ml_collections.config_flags")
    spec, others, remaining = "", [], iter(arguments)
    for argument in remaining:
        flag, has_value, value = argument.partition("=")
        if flag in ("--config", "-config"):
            spec = value if has_value else next(remaining, "")
        else:
            others.append(argument)
    if required and not spec:
        raise UserError("choose a config, such as --config=so2_brdf (see rlf --help)")
    config = configs.named(spec) if spec else configs.defaults()
    _check_field_names(config, others)
    flags.DEFINE_string("config_name", spec, "The value of --config.", values)
    # absl spells out a flag's default, which for a user's own part would be all of its weights.
    own = config.get("own", {})
    parts = dict(own)
    own.update(dict.fromkeys(parts))
    config_flags.DEFINE_config_dict("config", config, flag_values=values, sys_argv=["rlf", *others])
    own.update(parts)
    return others


def _check_field_names(config: "ConfigDict", arguments: list[str]) -> None:
    sections = importlib.import_module("rlf_jax.config.sections")
    known = sections.flattened(config)
    for argument in arguments:
        flag, _, typed = argument.partition("=")[0].partition(".")
        if flag not in ("--config", "-config", "--noconfig"):
            continue
        field, is_indexed, _ = typed.partition("[")
        sections.check_name(field, known)
        if is_indexed:
            raise UserError(
                f'{typed} cannot be set; give all of it, as in --config.{field}="{known[field]}"'
            )


def _help(name: str, command: ModuleType, values: flags.FlagValues) -> str:
    lines = [str(command.__doc__).strip(), "", "flags:"]
    if hasattr(command, "NEEDS_CONFIG"):
        names = importlib.import_module("rlf_jax.config.files").built_in_names()
        lines += [
            f"  {'--config':<20}NAME or FILE, then :smoke, :paper or nothing. Built in:",
            f"  {'':<20}{' '.join(names)}",
            f"  {'--config.FIELD':<20}Overrides a field, as in --config.autoencoder.steps=100.",
        ]
    for flag in (values[key] for key in values):
        default = "" if flag.default in (None, "", False, []) else f" [{flag.default}]"
        lines.append(f"  --{flag.name:<18}{flag.help}{default}")
    if name == "train":
        lines += ["", "commands (rlf COMMAND --help):"]
        lines += [f"  {other:<20}{summary}" for other, summary in COMMANDS.items()]
    return "\n".join(lines)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def _log_to_stderr() -> None:
    logger = logging.getLogger("rlf_jax")
    logger.handlers, logger.propagate = [_Stderr()], False
    logger.setLevel(logging.INFO)


def _exit(message: str, code: int) -> None:
    print(f"rlf: {' '.join(message.split())}", file=sys.stderr)
    sys.exit(code)


if __name__ == "__main__":
    main()
