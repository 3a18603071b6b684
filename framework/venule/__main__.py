"""``python -m venule``."""

from venule.cli import main

if __name__ == "__main__":
    main()
