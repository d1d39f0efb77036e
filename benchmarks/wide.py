"""Compare the wall time of the main job with its peers and the baseline, on the inputs of `shapes`."""

import argparse

from benchmarks.harness import (
    build_ingest_command,
    build_peer_command,
    count_rows,
    create_temporary_directory,
    remove_directory,
    time_command,
)
from benchmarks.shapes import SHAPES
from benchmarks.speed import PEERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    for shape in arguments.shapes:
        with create_temporary_directory() as directory:
            source, output = directory / "in", directory / "out"
            SHAPES[shape](source, arguments.scale)
            commands = {"pagequarry": build_ingest_command(source, output)}
            commands |= {peer: build_peer_command(peer, source, output) for peer in arguments.peers}
            for name, command in commands.items():
                remove_directory(output)
                duration = time_command(command)
                pages, images = count_rows(output, "pages"), count_rows(output, "images")
                print(f"{shape:15} {name:10} {duration:6.2f} s  {pages:,} pages, {images:,} images", flush=True)


if __name__ == "__main__":
    main()
