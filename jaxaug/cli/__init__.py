"""The `jaxaug` command. Each subcommand imports what it needs when it runs."""

from jaxaug._util.packages import require_full_install
from jaxaug.errors import MissingPackage

try:
    require_full_install("The command")
except MissingPackage as error:
    raise SystemExit(f"jaxaug: {error}") from None
