"""Pictures of datasets and alignments, and a player that shows two recordings in step."""
