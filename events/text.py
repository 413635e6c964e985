"""Makes text from a cluster or a file safe to show."""


def plain(value: object) -> str:
    """Escapes what is not printable, so that it cannot steer a terminal, reverse its direction or forge a line."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
