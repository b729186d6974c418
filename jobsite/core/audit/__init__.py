"""Who did what, to which object, from where, with before and after."""
