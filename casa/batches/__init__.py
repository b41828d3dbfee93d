"""The training recordings, and the views of them that one step packs for a device."""
