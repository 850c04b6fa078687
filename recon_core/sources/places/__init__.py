"""Places where files arrive: a folder, a bucket or an SFTP server. A `Place` opens a `Folder`, which only reads."""

from recon_core.sources.places.folder import Entry, Folder, NotArrived, StillGrowing
from recon_core.sources.places.kinds import KINDS
from recon_core.sources.places.place import Place

__all__ = ["KINDS", "Entry", "Folder", "NotArrived", "Place", "StillGrowing"]
