"""`python -m newcomer`, which is how `torchrun` starts a program."""

from newcomer.cli.app import main

if __name__ == "__main__":
    main()
