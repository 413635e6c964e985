"""Follows every link of the served pages, as a reader with no scripts could."""

import re
from html.parser import HTMLParser
from urllib.parse import urldefrag

WORDS = re.compile(r"\w(?:[\w.-]*\w)?")
# A flag, or one of our commands.
COMMAND_LINE = re.compile(r"(?<![\w-])--[a-z]+|queuewhy (?:why|audit|lint|stats|evictions|state|report|ingest)\b")


class Page(HTMLParser):
    """`unlinked` is the text that could have been a link. `opened` is the ids that no closed <details> hides."""

    def __init__(self, html):
        super().__init__()
        self.html, self.text, self.unlinked = html, "", ""
        self.links, self.ids, self.opened = set(), set(), set()
        self._exempt, self._details = 0, []
        self.feed(html)

    @property
    def heading(self):
        return re.search(r"<h1>(.*?)</h1>", self.html, re.DOTALL)[1].strip()

    @property
    def prose(self):
        """The text without the commands that are set apart to be copied."""
        return Page(re.sub(r"<pre\b.*?</pre>", "", self.html, flags=re.DOTALL)).text

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self._pass(tag, 1)
        if tag == "a":
            self.links.add(attributes["href"])
        if tag == "details":
            self._details.append("open" in attributes)
        if "id" in attributes:
            self.ids.add(attributes["id"])
            self.opened.update([attributes["id"]] if all(self._details) else [])

    def handle_endtag(self, tag):
        self._pass(tag, -1)
        if tag == "details":
            self._details.pop()

    def handle_data(self, data):
        self.text += f"{data} "
        self.unlinked += "" if self._exempt else f"{data} "

    def _pass(self, tag, step):
        if tag in ("a", "title", "h1", "svg", "select", "code", "pre"):
            self._exempt += step


def crawl(service, start, follows):
    """Gives each page by its address. A link that leads to an error, or to no element of its page, fails."""
    pages, waiting = {}, [(start, "the start")]
    while waiting:
        link, source = waiting.pop(0)
        path, fragment = urldefrag(link)
        if path not in pages:
            response = service.get(path)
            assert response.status == 200, f"{link}, from {source}"
            pages[path] = Page(response.data.decode())
            links = (path + found if found.startswith("#") else found for found in sorted(pages[path].links))
            waiting += [(found, path) for found in links if follows(urldefrag(found).url)]
        assert not fragment or fragment in pages[path].ids, f"{link}, from {source}"
    return pages
