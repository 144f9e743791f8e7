"""What an LLM judge is asked, and what each of its answers leads to."""
