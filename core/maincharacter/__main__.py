import sys

from maincharacter.cli import main

sys.exit(main())
