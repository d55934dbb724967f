"""The parser of the whole command, whose help lists the commands in groups."""

import argparse
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from types import ModuleType
from typing import Any

PASSED_ON = "passed_on"  # a command with this default gets there whatever follows `--`


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """argparse cannot take a list of positionals after options that follow others."""
        if self.get_default(PASSED_ON) is None or "--" not in (args or []):
            return super().parse_known_args(args, namespace)
        cut = args.index("--")
        options, unknown = super().parse_known_args(args[:cut], namespace)
        setattr(options, PASSED_ON, args[cut + 1 :])
        return options, unknown

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        """argparse would list every command."""
        if isinstance(action, argparse._SubParsersAction) and value not in action.choices:
            near = get_close_matches(value, action.choices, n=1)
            hint = f"Did you mean `{near[0]}`?" if near else f"`{self.prog} --help` lists them."
            self.error(f"there is no command {value!r}. {hint}")
        super()._check_value(action, value)


def grouped_parser(groups: Mapping[str, Sequence[ModuleType]]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="medalboard",
        usage="%(prog)s COMMAND ...",
        description="A leaderboard for MLE-bench.",
        epilog="`medalboard COMMAND --help` says more. "
        "Exit status: 0 done, 1 refused, 2 wrong usage.",
    )
    commands = parser.add_subparsers(
        prog=parser.prog, metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    for title, modules in groups.items():
        for module in modules:
            module.register(commands)
        # argparse has no groups of commands, so their lines move to a group of arguments.
        parser.add_argument_group(title)._group_actions += commands._choices_actions
        for line in commands._choices_actions:
            command = commands.choices[line.dest]
            summary = str(line.help)
            command.description = command.description or f"{summary[0].upper()}{summary[1:]}."
        commands._choices_actions = []
    return parser
