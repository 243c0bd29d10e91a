"""The leaderboard as a static site, which needs no server and makes no external request."""
