"""How a tab's Python becomes the page, and how the page's events reach it."""
