"""Dealings with the operating system.

    files               writes a file whole or not at all
    threads, forks      spread work over the cores, and refuse to run JAX in a forked process
    memory              finds the memory limit
    commands            what surrounds a command: signals, messages and progress bars
    compilation_cache   keeps compiled code on disk

Only commands use the last two, which change settings of the whole process.
"""
