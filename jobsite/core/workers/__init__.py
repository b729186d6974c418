"""Node pools, and the django-q2 workers that serve them."""
