"""Files and containers. Each becomes a `Table`, and takes the fills back.

files            reads a file, finds its format, and returns its filled contents
document         what a file format must provide
text/ excel/ parquet/   the formats
conversion       writes a table in another format than it came in
verification     compares every output with its input before it is kept
containers/      tables in memory: pandas, polars, Arrow, xarray and NumPy
arrays           a file's readings as plain arrays, for commands that do not fill it

To add a file format, write one module with a `Document` and a `FileFormat`, and
enter it in `files.FORMATS`.
"""
