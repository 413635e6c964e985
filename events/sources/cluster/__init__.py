"""Reads the cluster's own objects, which belong to no scheduler, through an allow-list of fields."""

from functools import partial

from ..listings import DumpListings
from ..source import Source
from .announcements import EVENT_SELECTORS, HINDSIGHT_SELECTORS, is_wanted, read_announcement
from .kinds import JOBS, KINDS, PODS
from .observe import observe, read_manifest

SOURCE = Source(
    kinds=KINDS,
    observe=observe,
    read_manifest=read_manifest,
    listings=partial(DumpListings, kinds=KINDS, short_lived=(PODS, JOBS)),
    wants_event=is_wanted,
    read_announcement=read_announcement,
    event_selectors=EVENT_SELECTORS,
    hindsight_selectors=HINDSIGHT_SELECTORS,
)
