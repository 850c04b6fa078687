"""What is served beside Streamlit: logging in, the gate before every request, share links and downloads."""
