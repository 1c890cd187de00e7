import pytest
from typer.core import TyperOption
from typer.main import get_command

from loopcast.cli.main import app
from support.cli import run_cli as run_cli

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("command_name", COMMANDS)
def test_every_repeated_single_valued_option_is_an_error(command_name):
    options = [parameter for parameter in COMMANDS[command_name].params if isinstance(parameter, TyperOption)]
    flags = [option.opts[0] for option in options if not option.multiple and not option.is_flag]
    arguments = [argument for flag in flags for argument in (flag, "1", f"{flag}=2")]
    result = run_cli(command_name, *arguments)
    assert result.code == 2
    assert [flag for flag in flags if f"{flag} was given 2 times" not in result.err] == []


def test_repeated_flags_and_list_options_are_accepted(tmp_path):
    assert run_cli("clean", "--dry-run", "--dry-run", "--store", tmp_path).code == 0
    result = run_cli("report", "absent", "--task", "a", "--task", "b", "--store", tmp_path)
    assert "has no run 'absent'" in result.err
