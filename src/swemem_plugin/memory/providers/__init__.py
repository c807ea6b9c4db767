"""Models and providers: token counts, errors, cache marks and prompt templates."""
