"""The import forms, and the progress of commits."""
