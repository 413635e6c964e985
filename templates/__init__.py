"""Jinja templates. `wording` holds every sentence, and `html` lays sentences and figures out as pages."""
