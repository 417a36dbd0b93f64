"""The usual widths of mean filters, in cells. The plugin imports this as it loads."""

PAPER_SIZES = (1, 3, 5, 7, 9, 15, 21, 29)
