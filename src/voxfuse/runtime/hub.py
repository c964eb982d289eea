"""Files on Hugging Face, pinned by revision and checksum."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxfuse.errors import VoxfuseError

_ANONYMOUS: dict[str, Any] = {"token": False, "headers": {"user-agent": "voxfuse"}}
"""By itself the client would send the user's token, and the versions of their libraries."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    file: str
    sha256: str
    credit: str

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.file}"

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def cached(self) -> Path | None:
        """Return the copy in the hub client's cache, without using the network."""
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.repository, self.file, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def ask(self) -> None:
        """Ask the hub once whether it has the file. Unlike a download, this is not retried."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        url = hf_hub_url(self.repository, self.file, revision=self.revision)
        _plainly(get_hf_file_metadata, url)

    def download(self, *, again: bool = False) -> Path:
        """Return the file in the hub client's cache, after downloading it if need be."""
        from huggingface_hub import hf_hub_download

        options = {"revision": self.revision, "force_download": again}
        return Path(_plainly(hf_hub_download, self.repository, self.file, **options))


def _plainly(request: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return request(*arguments, **options, **_ANONYMOUS)
    except Exception as error:  # the hub's client passes on the errors of several HTTP libraries
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise VoxfuseError(f"the download failed ({cause})") from None
