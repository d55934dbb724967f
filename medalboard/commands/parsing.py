"""What click lacks: sections in help, abbreviations, lists of values, and arguments to pass on."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import takewhile
from typing import Any, NamedTuple

import click


class Section(NamedTuple):
    title: str
    description: str = ""


class Option(click.Option):
    """An option with its own section of the help, or one that takes a list: `--files A B`."""

    def __init__(
        self, *args: Any, section: Section | None = None, takes_list: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.section = section
        self.takes_list = takes_list


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        before, after = _split_at_dashes(args)
        options, positionals = self._spell_out(ctx, before)
        return super().parse_args(ctx, [*options, "--", *positionals, *after])

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        default = Section("Options")
        sections: dict[Section, list[tuple[str, str]]] = {default: []}
        for option in self._options(ctx):
            if row := option.get_help_record(ctx):
                sections.setdefault(getattr(option, "section", None) or default, []).append(row)
        for section, rows in sections.items():
            with formatter.section(section.title):
                if section.description:
                    formatter.write_text(section.description)
                formatter.write_dl(rows)

    def _options(self, ctx: click.Context) -> list[click.Option]:
        return [param for param in self.get_params(ctx) if isinstance(param, click.Option)]

    def _spell_out(self, ctx: click.Context, words: list[str]) -> tuple[list[str], list[str]]:
        """Separate options from positionals, and give each its full name and one value."""
        known = {name: option for option in self._options(ctx) for name in option.opts}

        def is_value(word: str) -> bool:
            """Also true of `-`, of negative numbers, and of text with a space."""
            return not (word[:2] in known or re.match(r"-[^\d.\s=][^\s=]*(=|$)", word))

        options, positionals = [], []
        while words:
            if is_value(word := words.pop(0)):
                positionals.append(word)
                continue
            name, equals, value = word.partition("=")
            names = [name] if name in known else [each for each in known if each.startswith(name)]
            if len(names) != 1:  # click reads -oDIR, and refuses the unknown and the ambiguous
                options.append(word)
            elif known[name := names[0]].is_flag:
                options.append(name + equals + value)
            elif equals:
                options += [name, value]
            else:
                limit = None if getattr(known[name], "takes_list", False) else 1
                # After `--name $UNSET --private`, click would take --private for the name.
                if not (values := list(takewhile(is_value, words[:limit]))):
                    ctx.fail(f"Option {name!r} requires an argument.")
                options += [part for each in values for part in (name, each)]
                del words[: len(values)]
        return options, positionals


class AgentCommand(Command):
    """A command that receives whatever follows `--` as `arguments`, to pass on to an agent."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        before, ctx.params["arguments"] = _split_at_dashes(args)
        return super().parse_args(ctx, before)


class Group(click.Group):
    """A group whose help lists its commands in the order given, under headings."""

    def __init__(
        self, name: str, sections: Mapping[str, Sequence[click.Command]], **kwargs: Any
    ) -> None:
        super().__init__(name, [each for part in sections.values() for each in part], **kwargs)
        self.sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in self.sections.items():
            rows = [(f"{each.name:{width}}", each.get_short_help_str(100)) for each in commands]
            with formatter.section(title):
                formatter.write_dl(rows)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands:
            near = get_close_matches(args[0], self.commands, n=1)
            listing = f"`{ctx.command_path} --help` lists them."
            hint = f"Did you mean `{near[0]}`?" if near else listing
            ctx.fail(f"There is no command {args[0]!r}. {hint}")
        return super().resolve_command(ctx, args)


def _split_at_dashes(args: list[str]) -> tuple[list[str], list[str]]:
    cut = args.index("--") if "--" in args else len(args)
    return args[:cut], args[cut + 1 :]
