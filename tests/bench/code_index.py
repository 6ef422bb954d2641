"""How long the code index takes to build over 10,000 files, and to answer.

The files are those of Python's standard library, cut to 300 lines and copied as often as needed.
The times are those of the installed command's calls, which include looking for changed files.
Searches are timed once the build has ended, and then again with a `.gitignore` of a usual length.
"""

import itertools
import statistics
import sysconfig
from pathlib import Path

from tests.support.scale import scaled
from tests.support.scratch import scratch_product
from tests.support.script import call

FILES = scaled(10_000)
ROUNDS = 5
QUERIES = {
    "a name": "make_archive",
    "words": "where the header of an email message is parsed",
    "a report": """Copying a folder fails when it holds a broken symbolic link
I expected the link to be skipped, or a warning with its name. Instead the whole copy stops, and
leaves half of the files in the destination. It happens with every version that I have tried.

>>> shutil.copytree(source, target, ignore_dangling_symlinks=True)
Traceback (most recent call last):
  File "/usr/lib/python3/shutil.py", line 561, in copytree
    return _copytree(entries=entries, src=src, dst=dst, symlinks=symlinks)
shutil.Error: [Errno 2] No such file or directory

The check seems to read a relative link from the current directory, not from the link's parent.""",
}
IGNORED = "".join(f"*.made{n}\noutput{n}/\n.cache{n}\n/local{n}\n" for n in range(20))


def fill(folder, count):
    """Returns how many bytes it wrote."""
    library = Path(sysconfig.get_path("stdlib"))
    sources = sorted(one for one in library.rglob("*.py") if "site-packages" not in one.parts)
    total = 0
    for n, source in zip(range(count), itertools.cycle(sources)):
        copy = folder / f"copy{n // len(sources)}" / source.relative_to(library)
        copy.parent.mkdir(parents=True, exist_ok=True)
        total += copy.write_bytes(b"".join(source.read_bytes().splitlines(keepends=True)[:300]))
    return total


def search(product, queries):
    """Returns the saved result of each."""
    product.model.say(*(call("search_code", query=query) for query in queries), "Done.")
    product.start("-p", "Search").communicate()
    return product.entries("tool_result")[-len(queries) :]


def build(product):
    """Searches until an answer is whole, and returns the seconds that all of them took."""

    def reply(seen):
        if seen.results and "partial" not in seen.results[-1]:
            return "Done."
        return call("search_code", query=f"attempt {len(seen.results)}")

    product.model.otherwise = reply
    product.start("-p", "Build").communicate()
    return sum(one["seconds"] for one in product.entries("tool_result"))


def report(product):
    _, *results = search(product, ["first", *[*QUERIES.values()] * ROUNDS])  # it starts the actor
    assert {one["status"] for one in results} == {"ok"}
    for at, name in enumerate(QUERIES):
        all_ms = [one["seconds"] * 1000 for one in results[at :: len(QUERIES)]]
        print(f"{name:>10}: median {statistics.median(all_ms):.0f} ms, worst {max(all_ms):.0f} ms")


def main():
    with scratch_product() as product:
        size = fill(product.folder, FILES - 1)  # the `.gitignore` must not pass the index's limit
        print(f"{FILES:,} files, {size / 1e6:.0f} MB: the build took {build(product):.1f} s")
        report(product)
        (product.folder / ".gitignore").write_text(IGNORED)
        print(f"With {len(IGNORED.split())} patterns in a .gitignore:")
        report(product)
    print("The targets are 60 s and 200 ms.")


if __name__ == "__main__":
    main()
