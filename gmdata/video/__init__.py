"""Reading of video files, and of their frames as arrays. PyAV is the optional extra "video"."""
