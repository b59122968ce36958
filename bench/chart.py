"""Draw docs/performance.svg from the first table of docs/performance.md: each job's speed over its best peer's."""

import math
import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
LEFT, DECADE, ROW = 360, 160, 22


def ratios() -> dict[str, float]:
    table = re.findall(r"(?:^\|.*\n)+", (DOCS / "performance.md").read_text(), re.MULTILINE)[0]
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in table.splitlines()[2:]]
    peers = {row[0]: [float(time.replace(",", "")) for time in re.findall(r" ([\d.,]+)", row[2])] for row in rows}
    return {row[0]: min(peers[row[0]]) / float(row[1]) for row in rows if peers[row[0]]}


def main() -> None:
    found = ratios()
    bottom = 30 + ROW * len(found)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {bottom + 24}" font-family="sans-serif">',
        '<style>text { font-size: 13px }</style><rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT}" y="16">Times as fast as the best peer</text>',
    ]
    for decade in range(3):
        x = LEFT + DECADE * decade
        parts.append(
            f'<path d="M{x} 24V{bottom}" stroke="#ccc"/><text x="{x - 4}" y="{bottom + 16}">{10**decade}</text>'
        )
    for index, (job, ratio) in enumerate(found.items()):
        y, end = 44 + ROW * index, LEFT + DECADE * math.log10(ratio)
        parts.append(f'<text x="{min(end, LEFT) - 8:.0f}" y="{y}" text-anchor="end">{escape(job)}</text>')
        parts.append(f'<path d="M{LEFT} {y - 4}H{end:.0f}" stroke="#1d63d8" stroke-width="14"/>')
        parts.append(f'<text x="{max(end, LEFT) + 5:.0f}" y="{y}">{ratio:.1f}</text>')
    (DOCS / "performance.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
