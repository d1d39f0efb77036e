"""OCR as Tika does it, on all cores: render each page at 300 dpi as a grey PNG, and call `tesseract` on that.

Usage: python -m benchmarks.peers.with_tesseract INPUT OUTPUT [LANGUAGES]. It writes OUTPUT/NAME.PAGE.txt.
"""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pypdfium2

from transforms.workers.pool import count_usable_cores


def _recognize_page(file: Path, index: int, output: Path, languages: str) -> None:
    stem = output / f"{file.stem}.{index + 1}"
    image_path = Path(f"{stem}.png")
    with pypdfium2.PdfDocument(file) as pdf:
        pdf[index].render(300 / 72, grayscale=True).to_pil().save(image_path, dpi=(300, 300), compress_level=1)
    command = ["tesseract", str(image_path), str(stem), "-l", languages]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"})
    image_path.unlink()


def main() -> None:
    source, output, languages = Path(sys.argv[1]), Path(sys.argv[2]), [*sys.argv[3:], "eng"][0]
    output.mkdir(parents=True)
    files = sorted(source.rglob("*.pdf"))
    pages = [(file, index, output, languages) for file in files for index in range(len(pypdfium2.PdfDocument(file)))]
    with multiprocessing.Pool(count_usable_cores()) as pool:
        pool.starmap(_recognize_page, pages, chunksize=1)


if __name__ == "__main__":
    main()
