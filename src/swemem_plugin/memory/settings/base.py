"""What all settings share."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_serializer, model_validator


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, values: Any) -> Any:
        """In YAML, a section whose lines are all commented out is null."""
        if not isinstance(values, dict):
            return values
        sections = {name for name, field in cls.model_fields.items() if isinstance(field.default, BaseModel | dict)}
        return {name: value for name, value in values.items() if value is not None or name not in sections}


class Endpoint(Strict):
    """A litellm model and the way to reach it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = None
    """A litellm model name."""
    api_base: str | None = Field(default=None, repr=False)
    """Its server."""
    api_key: SecretStr | None = None
    """Its key, or `$NAME` for an environment variable."""
    kwargs: dict[str, Any] = Field(default={}, repr=False)
    """More arguments for `litellm.completion`, such as your server's `input_cost_per_token`."""

    @classmethod
    def of_call(cls, model: str, options: dict[str, Any]) -> Self:
        """The endpoint that `litellm.completion(model, **options)` reaches."""
        kwargs = {key: value for key, value in options.items() if key not in ("api_base", "base_url", "api_key")}
        api_base = options.get("api_base") or options.get("base_url")
        return cls(model=model, api_base=api_base, api_key=options.get("api_key"), kwargs=kwargs)

    @field_serializer("api_base", "api_key", when_used="json")
    def _never_saved(self, value: object) -> None:
        """Harnesses save their configs as JSON, and a URL can hold a password."""

    @field_serializer("kwargs", when_used="json")
    def _never_saved_either(self, value: object) -> dict[str, Any]:
        return {}
