"""A copy of the product's code that a test may break or remove."""

import shutil
import sys
from pathlib import Path

import reprise.actors


def install_copy(product):
    """Make `product` run a copy, and return the copy's `reprise` folder."""
    source, site = Path(reprise.actors.__file__).parents[1], product.root / "site"
    for package in ("actors", "supervisor", "ui"):
        shutil.copytree(source / package, site / "reprise" / package)
    script = product.root / "reprise"
    script.write_text(
        f"#!{sys.executable}\nimport sys\nsys.path.insert(0, {str(site)!r})\n"
        "from reprise.ui.cli.main import main\nsys.exit(main())\n"
    )
    script.chmod(0o755)
    (site / "reprise" / "__init__.py").touch()  # or the real one would fill in what is removed
    product.command = str(script)
    return site / "reprise"
