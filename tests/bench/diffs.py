"""How soon `/diff working` opens and moves, with 1,500 changed files."""

import tempfile

from tests.bench.picker import timed_ms
from tests.support.model_server import ModelServer
from tests.support.product import Product
from tests.support.repositories import repository
from tests.support.scale import scaled
from tests.support.screen import Screen

FILES = scaled(1500)
MOST_LISTED = 2000
SOURCE = "".join(f"def f{n}(a):\n    return a + {n}\n" for n in range(40))


def main():
    with tempfile.TemporaryDirectory() as root:
        model = ModelServer()
        product = Product(root, model)
        names = [f"src/f{n:04}.py" for n in range(FILES)]
        last = sorted(["a.txt", *names])[:MOST_LISTED][-1]  # `repository` changes a.txt
        repository(product.folder, dict.fromkeys(names, SOURCE))
        for name in names:
            (product.folder / name).write_text(SOURCE.replace("a + 7", "a - 7"))
        try:
            with Screen(product) as screen:
                screen.type("/diff working")
                screen.wait("/diff working")
                print(f"opening: {timed_ms(screen, ['enter'], 'Uncommitted'):.0f} ms")
                print(f"going to the end: {timed_ms(screen, ['end'], last):.0f} ms")
        finally:
            product.close()
            model.close()


if __name__ == "__main__":
    main()
