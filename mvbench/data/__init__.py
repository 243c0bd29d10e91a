"""The dataset type, file readers and checksum-verified downloads."""
