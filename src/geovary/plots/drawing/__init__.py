"""Pages, fonts and maps in Matplotlib, which know nothing of a fit."""
