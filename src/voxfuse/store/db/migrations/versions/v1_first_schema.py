"""The first schema, where the migrations begin. A new store is made from `tables` instead."""

revision = "1"
down_revision = None
