"""Where everything is kept: SQLAlchemy tables, their migrations, uploads and run evidence on disk."""

from recon_core.store.database import StoreError
from recon_core.store.home import Home

__all__ = ["Home", "StoreError"]
