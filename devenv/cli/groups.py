"""Groups of commands whose help cuts nothing off, and which guess what a mistyped command means."""

import difflib

import click

PURPOSES = {
    "Make and remove a lab": "up down plan prepare configure launch fetch render",
    "Look at it": "status list trace logs console doctor verify",
    "Work in it": "env exec reload restart wait fault e2e",
    "Use its hosts": "provision deprovision ssh pivot repivot",
    "Save and restore it": "snapshot reset",
    "Other commands": "",
}
# What other tools call some of ours.
SYNONYMS = {
    **dict.fromkeys(("start", "create"), "up"),
    **dict.fromkeys(("stop", "destroy", "delete", "clean"), "down"),
    "ls": "list",
    "ps": "status",
    "run": "exec",
    "shell": "exec",
}


def summary(command: click.Command) -> str:
    """The first sentence of its help."""
    return " ".join((command.help or "").split()).partition(". ")[0].removesuffix(".") + "."


class ByPurpose(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width, listed = max(map(len, self.commands)), " ".join(PURPOSES.values()).split()
        for purpose, names in PURPOSES.items():
            chosen = names.split() or sorted(self.commands.keys() - listed)
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(width), summary(self.commands[name])) for name in chosen])

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        for inner in cmd.commands.values() if isinstance(cmd, click.Group) else ():
            inner.short_help = summary(inner)
        super().add_command(cmd, name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        group: click.Command = self
        for depth, word in enumerate([] if ctx.resilient_parsing else args[:2]):
            if not isinstance(group, click.Group) or word.startswith("-"):
                break
            if word not in group.commands:
                place = click.Context(group, ctx, args[0]) if depth else ctx
                raise click.UsageError(f"No such command {word!r}.{_guess(word, group)}", place)
            group = group.commands[word]
        return super().resolve_command(ctx, args)


def _guess(word: str, group: click.Group) -> str:
    inner = [f"{name} {word}" for name, one in group.commands.items() if word in getattr(one, "commands", ())]
    meant = [SYNONYMS[word]] if SYNONYMS.get(word) in group.commands else inner
    meant = (
        meant
        or difflib.get_close_matches(word, group.commands, 2, 0.7)
        or difflib.get_close_matches(word, group.commands, 1, 0.5)
    )
    return f" Did you mean {' or '.join(map(repr, meant))}?" if meant else ""
