"""Reading a report page back."""

import base64
import io
from html.parser import HTMLParser

import numpy as np
from PIL import Image


class Page(HTMLParser):
    """Its pictures by caption, its links, and the text of each kind of element. A class counts as a kind."""

    def __init__(self, text):
        super().__init__()
        self.pictures, self.links, self.texts, self.tags, self._open = {}, [], {}, set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.add(tag)
        self._open = attributes.get("class", tag)
        if tag == "img":
            content = base64.b64decode(attributes["src"].removeprefix("data:image/png;base64,"))
            self.pictures.setdefault(attributes["alt"], np.array(Image.open(io.BytesIO(content))))
        if tag == "a":
            self.links.append(attributes["href"])

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self._open, []).append(data.strip())

    def picture(self, start):
        return next(pixels for caption, pixels in self.pictures.items() if caption.startswith(start))
