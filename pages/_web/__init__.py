"""What is served beside Streamlit: the login and its gate, share links and downloads."""

from pages._web.identity import current_user

__all__ = ["current_user"]
