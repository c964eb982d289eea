"""Every kind of matcher that a recipe can name."""

from typing import Annotated, Any, TypeAlias

from pydantic import Field

from voxfuse.matchers.base import Matcher
from voxfuse.matchers.embedding import EmbeddingMatcher, EmbeddingSettings
from voxfuse.matchers.mixtures import (
    GmmUbmMatcher,
    GmmUbmSettings,
    SupervectorMatcher,
    SupervectorSettings,
)
from voxfuse.matchers.neighbours import NeighbourMatcher, NeighbourSettings
from voxfuse.matchers.profile import ProfileMatcher, ProfileSettings
from voxfuse.matchers.streams import StreamsMatcher, StreamsSettings
from voxfuse.matchers.style import StyleMatcher, StyleSettings

MatcherSettings: TypeAlias = Annotated[
    EmbeddingSettings
    | GmmUbmSettings
    | SupervectorSettings
    | NeighbourSettings
    | ProfileSettings
    | StreamsSettings
    | StyleSettings,
    Field(discriminator="kind"),
]

MATCHERS: dict[str, type[Matcher[Any]]] = {
    "embedding": EmbeddingMatcher,
    "gmm-ubm": GmmUbmMatcher,
    "supervector": SupervectorMatcher,
    "neighbours": NeighbourMatcher,
    "profile": ProfileMatcher,
    "prosody-streams": StreamsMatcher,
    "style": StyleMatcher,
}
