"""`python -m loopcast` is the `loopcast` command."""

from loopcast.cli.main import main

main()
