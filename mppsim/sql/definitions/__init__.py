"""Binding of CREATE, ALTER and DROP.

`tables` binds CREATE TABLE, with `constraints` and `distribution`; `alterations` binds ALTER TABLE
and CREATE INDEX; `objects` binds views and schemas, and dropping anything.
"""
