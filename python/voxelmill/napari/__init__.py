"""The napari plugin: a reader for every format, and a widget for every operation. Needs the extra `napari`."""
