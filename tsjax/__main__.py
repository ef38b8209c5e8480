"""`python -m tsjax`, the same as the `tsjax` command."""

from tsjax.cli import main

if __name__ == "__main__":
    main()
