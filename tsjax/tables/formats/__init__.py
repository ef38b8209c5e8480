"""Files and containers. Each becomes a `Table`, and takes the fills back.

A file goes through these in order:

files          Reads it, finds its format, and returns its filled contents. Start here.
document       What each format provides: a `FileFormat` entry, and a `Document` for one file.
  parquet/ excel/ text/   The formats, each of which reads a table and writes its fills back.
conversion     Writes the table instead, if the output has another format than the input.
verification   Compares every output with its input before it is kept.

There are two other ways in:

containers/    Tables in memory: pandas, polars, Arrow, xarray and NumPy.
arrays         A file's readings as plain arrays, for commands that do not fill it.

To add a file format, write one module with a `Document` and a `FileFormat`, and enter it in
`files.FORMATS`. If it needs `libraries`, add an extra with the format's `name` to pyproject.toml:
a user who lacks them is told to install that extra.

An input is recognised by its contents, after any gzip is unpacked, and never by its name. It gets
the first format whose `recognises` accepts it. Excel accepts every zip file and text accepts
anything, so enter a new format before them; one that is a zip file must look at the names inside.
An output gets the format that has its suffix, or else that of the input.
"""
