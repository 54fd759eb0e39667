"""The main job, tried in the risk lab on samples like the user's own."""
