"""Print docs/options.md from the descriptions of the operations. Run it with ./run python."""

from typing import Any

import voxelmill as vm

HEAD = """# Options of every operation

Each is a subcommand (`voxelmill NAME IN OUT --option value`, with hyphens for underscores), a recipe step and a Python
function. On the command line a list is written with commas, and an image is a file's path. `tools/option_reference.py`
makes this page from the descriptions in the source."""


def default_of(option: dict[str, Any]) -> str:
    value = option["default"]
    if option["required"] or value is None or value == "":
        return "required" * option["required"]
    items = value if isinstance(value, list) else [value]
    return ",".join(
        f"{item:g}" if isinstance(item, float) else str(item).lower() if isinstance(item, bool) else str(item)
        for item in items
    )


def page() -> str:
    lines, entries = [HEAD], vm.catalog()
    for group in dict.fromkeys(entry["group"] for entry in entries):
        lines.append(f"\n## {group}")
        for entry in (entry for entry in entries if entry["group"] == group):
            lines.append(f"\n### {entry['name']}\n\n{entry['summary']}.")
            if entry["options"]:
                lines.append("\n| Option | Meaning | Allowed | Default |\n|---|---|---|---|")
            for option in entry["options"]:
                cells = (
                    f"`{option['name']}`",
                    option["help"],
                    option["allowed"].removeprefix("one of "),
                    default_of(option),
                )
                lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
