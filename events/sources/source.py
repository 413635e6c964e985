"""What a scheduler's source gives the code that all schedulers share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ..facts.base import Announcement
from ..facts.configuration import Configured, Options
from .objects import Object, Sighting
from .timeline import Observation

if TYPE_CHECKING:
    from .recorder import Recorder


class Kind(NamedTuple):
    kind: str
    plural: str
    group: str
    versions: tuple[str, ...]  # the one to prefer first
    first_fact: str  # the type of the event that each such object begins with
    is_tenants: bool = False  # A tenant's shorter answer is made from these.

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}".rstrip(".")


class Listings(Protocol):
    """Records the sightings of a file, and what its lists and restarted watches leave out."""

    def record(self, sighting: Sighting) -> None: ...
    def end_list(self, is_whole: bool) -> None: ...
    def end_file(self) -> None: ...


class Source(NamedTuple):
    name: str
    major_version: int
    kinds: tuple[Kind, ...]  # The first is its workload, and access follows the rights to that.
    claims: Callable[[Object], bool]
    observe: Callable[[Sighting], Observation | None]  # None for what explains nothing
    read_announcement: Callable[[Object], Announcement | None]  # from a Kubernetes Event
    read_manifest: Callable[[Object], Configured | None]
    listings: "Callable[[Recorder], Listings]"
    read_options: Callable[[str], Options | None]  # from the JSON of its configuration
    with_flags: Callable[[Options, str], Options]  # those of its command line
    dump_command: str
    # Where it is usually deployed.
    namespace: str
    deployment: str
    config_map: str
    config_key: str
