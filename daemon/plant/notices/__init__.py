"""Notices to people, by e-mail, Teams, Slack or a webhook, and pings to an outside monitor."""
