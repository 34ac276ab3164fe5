"""Runs functions unattended: webhooks, the times of schedules, and what a person can do about either."""
