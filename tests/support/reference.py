"""Prints docs/cli.md from the commands' own help."""

import typer

from loopcast.cli.main import app

PAGE_HEADER = """# Commands

`make docs` writes this page from the commands' help.
[Jobs](jobs.md) says how the same options go in a job file.
"""


def _format_row(name, text):
    name = name.removesuffix(" <str>")
    text = " ".join(text.split()).replace("<", "&lt;").replace("$", r"\$")
    return "| `{}` | {} |".format(name.replace("|", r"\|"), text.replace("|", r"\|"))


def render_cli_reference():
    group = typer.main.get_command(app)
    lines = [PAGE_HEADER]
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=name)
        usage = " ".join(["loopcast", name, *command.collect_usage_pieces(context)])
        usage = usage.replace("{", "").replace("}", "")
        records = (parameter.get_help_record(context) for parameter in command.params)
        lines += [f"## `{name}`\n", " ".join(command.help.split()), f"\n`{usage}`\n"]
        lines += [
            "| Option | Meaning |",
            "|---|---|",
            *(_format_row(*record) for record in records if record),
            "",
        ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(render_cli_reference(), end="")
