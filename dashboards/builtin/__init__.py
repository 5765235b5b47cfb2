"""The built-in pages, on Streamlit."""
