"""Runs stored code in confined worker processes. This package knows no database.

The modules at this level run in the host, and `pool.Sandbox` is the way in. Those in `worker/` run in the
workers, and in the process that they fork from.
"""
