"""The listening tests as a web application."""
