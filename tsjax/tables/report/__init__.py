"""A `FilledTable` for people to read.

summary    The text for a terminal.
page       The HTML report, which is made of the summary's notes, `listings` and `pictures`.
wording    How both spell numbers, times and lists.
"""
