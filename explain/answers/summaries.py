"""The sentence that an explanation leads with."""

from abc import abstractmethod

from .base import Part


class Summarised(Part):
    """`summary` is worded from the other fields and takes no other text, so it cannot say more than they do."""

    summary: str = ""

    @abstractmethod
    def summarise(self) -> str: ...

    def model_post_init(self, context: object, /) -> None:
        summary = self.summarise()
        if self.summary not in ("", summary):
            raise ValueError("a summary is worded from the other fields, and cannot be given")
        object.__setattr__(self, "summary", summary)  # The model is frozen.
