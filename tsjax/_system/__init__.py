"""Dealings with the operating system: files, threads, memory, forks, and running as a command.

Only commands use commands.py and compilation_cache.py, which change settings of the whole process.
"""
