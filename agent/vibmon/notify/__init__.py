"""Notifications: what people are told, the queue, and delivery through Apprise in a short-lived child."""
